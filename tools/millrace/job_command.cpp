#include "job_command.hpp"

#include "console.hpp"
#include "core/error.hpp"
#include "interrupts.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {

Ending with_job(const JobArguments& arguments,
                const std::function<void(const job::Job&, const std::stop_token&)>& work) {
  std::optional<Interrupts> interrupts;
  try {
    const stage::Registry registry = stages::builtin_stages();
    const job::Job job = job::check(make_request(arguments), registry);
    work(job, interrupts.emplace().stop_token());
    return {};
  } catch (...) {
    const Error error = current_error();
    const int failure_status = show_failure(error);
    const int signal = interrupts ? interrupts->received() : 0;
    return {signal != 0 ? signal_status(signal) : failure_status, error};
  }
}

}  // namespace millrace::cli
