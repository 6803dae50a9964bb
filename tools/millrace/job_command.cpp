#include "job_command.hpp"

#include <utility>

#include "batch/items.hpp"
#include "console.hpp"
#include "core/error.hpp"
#include "interrupts.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {

Ending with_job(const JobArguments& arguments,
                const std::function<void(job::Batch, const std::stop_token&)>& work) {
  std::optional<Interrupts> interrupts;
  try {
    static const graph::Registry registry = stages::builtin_stages();
    job::Batch batch = batch::find_batch(make_request(arguments), registry);
    work(std::move(batch), interrupts.emplace().stop_token());
    return {};
  } catch (...) {
    const Error error = current_error();
    const int failure_status = show_failure(error);
    const int signal = interrupts ? interrupts->received() : 0;
    return {signal != 0 ? signal_status(signal) : failure_status, error};
  }
}

job::Job first_item(const job::Batch& batch) {
  job::Job job = batch.job(0);
  if (batch.size() > 1) {
    say(fmt::format("millrace: this is for {}, the first of {} files\n",
                    job.inputs.front().path.string(), batch.size()));
  }
  return job;
}

}  // namespace millrace::cli
