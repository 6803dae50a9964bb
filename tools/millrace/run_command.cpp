#include "run_command.hpp"

#include <fmt/core.h>

#include <string>
#include <utility>

#include "console.hpp"
#include "core/error.hpp"
#include "job_command.hpp"
#include "profile/chrome_trace.hpp"
#include "profile/page.hpp"
#include "profile/summary.hpp"
#include "run/flow.hpp"
#include "run_display.hpp"
#include "side_files.hpp"

namespace millrace::cli {
namespace {

/// All that is known of a run. It stays empty if the job fails its check.
struct Findings {
  Report report;
  trace::Recording recording;
  profile::Choices choices;
};

SideFiles side_files_of(const JobArguments& arguments, const RunOptions& options) {
  SideFiles files;
  files.add(SideFiles::Kind::report, options.report);
  files.add(SideFiles::Kind::trace, options.trace);
  files.add(SideFiles::Kind::page, options.html);
  if (arguments.file) {
    files.keep_off(*arguments.file, "job file");
  }
  if (arguments.output) {
    files.keep_off(*arguments.output, "output");
  }
  return files;
}

Findings run_job(const job::Batch& batch, const RunOptions& options, run::Engine& engine,
                 const std::stop_token& stop) {
  RunDisplay display(options.quiet);
  Observer observer = display.observer();
  observer.stop = stop;
  trace::Recorder recorder;
  const bool is_recorded = options.trace || options.html || options.summary;
  Report report = engine.run(batch, options.resume, observer, is_recorded ? &recorder : nullptr);
  display.finish(report);
  return {std::move(report), recorder.recording(),
          profile::choices_of(batch.job(0), run::usable_cores())};
}

std::string side_text(SideFiles::Kind kind, const Findings& findings) {
  const auto& [report, recording, choices] = findings;
  switch (kind) {
    case SideFiles::Kind::trace:
      return profile::chrome_trace(recording, report);
    case SideFiles::Kind::page:
      return profile::page(recording, report, choices);
    case SideFiles::Kind::report:
      break;
  }
  return report.json();
}

/// One that fails does not stop the others. Returns the exit status.
int write_side_files(const SideFiles& files, const Findings& findings) {
  using enum SideFiles::Kind;
  int status = 0;
  for (const SideFiles::Kind kind : {report, trace, page}) {
    try {
      if (files.may_write(kind)) {
        files.write(kind, side_text(kind, findings));
      }
    } catch (...) {
      status = show_failure(current_error());
    }
  }
  return status;
}

}  // namespace

int run_command(const JobArguments& arguments, const RunOptions& options, run::Engine& engine) {
  SideFiles files = side_files_of(arguments, options);
  Findings findings;
  const Ending ending =
      with_job(arguments, [&](const job::Batch& batch, const std::stop_token& stop) {
        files.settle(batch);
        findings = run_job(batch, options, engine, stop);
        if (findings.report.error) {
          throw Error(*findings.report.error);
        }
      });
  findings.report.error = ending.error;
  const int files_status = write_side_files(files, findings);
  if (options.summary && !options.quiet && !findings.report.limited_by.empty()) {
    fmt::print("{}", profile::summary(findings.recording, findings.report, findings.choices));
  }
  return ending.status != 0 ? ending.status : files_status;
}

}  // namespace millrace::cli
