#include "run_command.hpp"

#include <fmt/format.h>

#include <optional>
#include <ostream>
#include <utility>

#include "api/json.hpp"
#include "batch/batch_report.hpp"
#include "batch/items.hpp"
#include "core/error.hpp"
#include "job_arguments.hpp"
#include "memory/machine.hpp"
#include "process.hpp"
#include "profile/chrome_trace.hpp"
#include "profile/page.hpp"
#include "profile/summary.hpp"
#include "run_display.hpp"
#include "server/worker/child_compiler.hpp"
#include "side_files.hpp"

namespace millrace::cli {
namespace {

/// All that is known of a run. It stays empty if the job fails its check.
struct RunResult {
  Report report;
  trace::Recording recording;
  profile::JobSettings settings;
  std::optional<job::Batch> batch;
};

SideFiles side_files_of(const JobArguments& arguments, const RunOptions& options) {
  SideFiles files;
  files.add(SideFiles::Kind::report, options.report);
  files.add(SideFiles::Kind::trace, options.trace);
  files.add(SideFiles::Kind::page, options.html);
  if (arguments.file) {
    files.protect(*arguments.file, "job file");
  }
  if (arguments.output) {
    files.protect(*arguments.output, "output");
  }
  return files;
}

/// Restricts the batch to the portion that the options ask for.
void assign_portion(job::Batch& batch, const RunOptions& options) {
  using Phase = job::Portion::Phase;
  using Resume = job::Portion::Resume;
  const job::Portion portion{
      .phase = options.phase == Phase::whole && options.shard ? Phase::part : options.phase,
      .shard = options.shard ? job::read_shard(*options.shard) : Shard{},
      .resume = options.resume ? Resume::blocks : Resume::nothing,
      .keeps_parts = options.keep_parts};
  if (portion.phase == Phase::part && portion.shard.count > 1 && batch.size() == 1 &&
      !batch::is_divided_by_regions(batch)) {
    show_warning("an output cannot be made in parts, so shard 0 does all of this image");
  }
  batch::assign_portion(batch, portion);
}

void write_side_file(SideFiles::Kind kind, const RunResult& result, std::ostream& stream) {
  if (kind == SideFiles::Kind::trace) {
    stream << profile::chrome_trace(result.recording, result.report);
  } else if (kind == SideFiles::Kind::page) {
    stream << profile::page(result.recording, result.report, result.settings);
  } else {
    const auto item_at = [&](std::size_t index) {
      return batch::named_item(result.report, result.batch.value(), index);
    };
    write_json(result.report, item_at, stream);
  }
}

/// A file that cannot be written does not stop the others. Returns the exit status.
int write_side_files(const SideFiles& files, const RunResult& result) {
  using enum SideFiles::Kind;
  int status = 0;
  for (const SideFiles::Kind kind : {report, trace, page}) {
    try {
      if (files.may_write(kind)) {
        files.write(kind, [&](std::ostream& stream) { write_side_file(kind, result, stream); });
      }
    } catch (...) {
      status = show_failure(current_error());
    }
  }
  return status;
}

/// The drivers of child processes would take memory that a job's caps know nothing of.
device::ExternalCompiler compiler_for(const job::Resources& resources) {
  const bool is_capped = resources.device_memory_bytes || resources.host_memory_bytes;
  return is_capped ? nullptr : server::parallel_gpu_compiler();
}

}  // namespace

int run_command(const JobArguments& arguments, const RunOptions& options,
                std::optional<batch::Engine>& engine) {
  SideFiles files = side_files_of(arguments, options);
  RunResult result;
  std::optional<Interrupts> interrupts;
  try {
    job::Batch batch = batch_of(arguments);
    const std::stop_token stop = interrupts.emplace().stop_token();
    files.check(batch);
    const profile::JobSettings settings =
        profile::settings_of(batch.job(0), memory::usable_cores());
    engine.emplace(plan::EngineCaps{}, compiler_for(batch.job(0).resources));
    assign_portion(batch, options);

    RunDisplay display(options.quiet);
    Observer observer = display.observer();
    observer.stop = stop;
    trace::Recorder recorder;
    const bool is_recorded = options.trace || options.html || options.summary;
    Report report = engine->run(batch, observer, is_recorded ? &recorder : nullptr);
    display.finish(report, batch);

    if (options.html) {
      batch::name_items(report, batch);
    }
    result = {std::move(report), recorder.recording(), settings, std::move(batch)};
  } catch (...) {
    result.report.error = current_error();
  }

  const int status = result.report.error ? show_failure(*result.report.error, interrupts) : 0;
  const int files_status = write_side_files(files, result);
  if (options.summary && !options.quiet && !result.report.limited_by.empty()) {
    fmt::print("{}", profile::summary(result.recording, result.report, result.settings));
  }
  return status != 0 ? status : files_status;
}

}  // namespace millrace::cli
