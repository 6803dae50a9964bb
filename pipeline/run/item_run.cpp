#include "run/item_run.hpp"

#include <optional>
#include <utility>

#include "core/error.hpp"
#include "run/job_run.hpp"
#include "run/preparation.hpp"

namespace millrace::run {
namespace {

Report::Item item_of(const job::Job& job) {
  Report::Item item;
  if (!job.inputs.empty()) {
    item.input = job.inputs.front().path;
  }
  for (const job::Output& output : job.outputs) {
    item.outputs.push_back(output.path);
  }
  return item;
}

}  // namespace

Report run_item(const job::Job& job, const Loan& loan, const Observer& observer,
                trace::Recorder* recorder) {
  const Stopwatch stopwatch;
  Report report{.items = {item_of(job)}};
  std::optional<JobRun> job_run;
  try {
    Preparation prepared = prepare(job, loan.options, recorder, loan.is_first_run);
    report.devices = {{prepared.device.name, prepared.device.type}};
    report.warnings = prepared.warnings;
    report.items.front().tuned = prepared.is_tuned;
    announce(prepared, observer);
    const std::shared_future<device::Device&> device = loan.open_device(prepared.device);
    job_run.emplace(job, std::move(prepared), loan.governor, observer, recorder).run(device);
    report.items.front().status = Report::Status::done;
  } catch (...) {
    report.error = current_error();
    report.items.front().error = report.error->what();
  }
  if (job_run) {
    job_run->account(report);
  }
  report.wall_s = stopwatch.seconds();
  return report;
}

}  // namespace millrace::run
