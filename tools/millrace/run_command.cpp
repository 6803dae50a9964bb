#include "run_command.hpp"

#include "console.hpp"
#include "core/error.hpp"
#include "interrupts.hpp"
#include "report_file.hpp"
#include "run/engine.hpp"
#include "run_display.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

struct Outcome {
  Report report;
  int signal = 0;  ///< The one that asked the run to stop, if any did.
};

Outcome run_job(const job::Job& job, bool quiet) {
  const Interrupts interrupts;
  RunDisplay display(quiet);
  Observer observer = display.observer();
  observer.stop = interrupts.stop_token();
  run::Engine engine;
  const Report report = engine.run(job, observer);
  display.finish(report);
  return {report, interrupts.received()};
}

Outcome check_and_run(const JobArguments& arguments, bool quiet, ReportFile& report_file) {
  try {
    if (arguments.file) {
      report_file.keep_off(*arguments.file, "job file");
    }
    if (arguments.output) {
      report_file.keep_off(*arguments.output, "output");
    }
    const stage::Registry registry = stages::builtin_stages();
    const job::Job job = job::check(make_request(arguments), registry);
    report_file.keep_off(job);
    return run_job(job, quiet);
  } catch (...) {
    return {{.error = current_error()}};
  }
}

}  // namespace

int run_command(const JobArguments& arguments, const RunOptions& options) {
  ReportFile report_file(options.report);
  const auto [report, signal] = check_and_run(arguments, options.quiet, report_file);
  int status = 0;
  if (report.error) {
    const int failure_status = show_failure(*report.error);
    status = signal != 0 ? signal_status(signal) : failure_status;
  }
  try {
    report_file.write(report);
  } catch (...) {
    const int report_status = show_failure(current_error());
    status = status != 0 ? status : report_status;
  }
  return status;
}

}  // namespace millrace::cli
