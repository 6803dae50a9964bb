#include "run_command.hpp"

#include <fmt/format.h>

#include <optional>
#include <ostream>
#include <utility>

#include "api/report_json.hpp"
#include "console.hpp"
#include "core/error.hpp"
#include "job_command.hpp"
#include "profile/chrome_trace.hpp"
#include "profile/page.hpp"
#include "profile/summary.hpp"
#include "run/batch_run.hpp"
#include "run/flow.hpp"
#include "run/shards/batch_share.hpp"
#include "run_display.hpp"
#include "side_files.hpp"

namespace millrace::cli {
namespace {

/// All that is known of a run. It stays empty if the job fails its check.
struct Findings {
  Report report;
  trace::Recording recording;
  profile::Choices choices;
  std::optional<job::Batch> batch;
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

job::Portion portion_of(const RunOptions& options) {
  using Step = job::Portion::Step;
  using Resume = job::Portion::Resume;
  return {.step = options.step == Step::whole && options.shard ? Step::part : options.step,
          .shard = options.shard ? job::read_shard(*options.shard) : Shard{},
          .resume = options.resume ? Resume::blocks : Resume::nothing,
          .keeps_parts = options.keep_parts};
}

Findings run_job(job::Batch batch, const RunOptions& options, run::Engine& engine,
                 const std::stop_token& stop) {
  const profile::Choices choices = profile::choices_of(batch.job(0), run::usable_cores());
  const job::Portion portion = portion_of(options);
  if (portion.step == job::Portion::Step::part && portion.shard.count > 1 && batch.size() == 1 &&
      !run::is_shared_by_regions(batch)) {
    show_warning("only a TIFF can be made in parts, so shard 0 does all of this image");
  }
  run::assign_portion(batch, portion);
  RunDisplay display(options.quiet);
  Observer observer = display.observer();
  observer.stop = stop;
  trace::Recorder recorder;
  const bool is_recorded = options.trace || options.html || options.summary;
  Report report = engine.run(batch, observer, is_recorded ? &recorder : nullptr);
  display.finish(report, batch);
  if (options.html) {
    run::name_items(report, batch);
  }
  return {std::move(report), recorder.recording(), choices, std::move(batch)};
}

void write_side_file(SideFiles::Kind kind, const Findings& findings, std::ostream& stream) {
  if (kind == SideFiles::Kind::trace) {
    stream << profile::chrome_trace(findings.recording, findings.report);
  } else if (kind == SideFiles::Kind::page) {
    stream << profile::page(findings.recording, findings.report, findings.choices);
  } else {
    const auto item_at = [&](std::size_t index) {
      return run::named_item(findings.report, findings.batch.value(), index);
    };
    write_json(findings.report, item_at, stream);
  }
}

/// One that fails does not stop the others. Returns the exit status.
int write_side_files(const SideFiles& files, const Findings& findings) {
  using enum SideFiles::Kind;
  int status = 0;
  for (const SideFiles::Kind kind : {report, trace, page}) {
    try {
      if (files.may_write(kind)) {
        files.write(kind, [&](std::ostream& stream) { write_side_file(kind, findings, stream); });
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
  const Ending ending = with_job(arguments, [&](job::Batch batch, const std::stop_token& stop) {
    files.settle(batch);
    findings = run_job(std::move(batch), options, engine, stop);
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
