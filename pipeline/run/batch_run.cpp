#include "run/batch_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <iterator>
#include <limits>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "formats/driver.hpp"
#include "job/paths.hpp"
#include "run/batch_account.hpp"
#include "run/corrections.hpp"
#include "run/crew.hpp"
#include "run/findings.hpp"
#include "run/flow.hpp"
#include "run/output_files.hpp"
#include "run/shards/parts_folder.hpp"
#include "run/tally.hpp"
#include "storage/output_record.hpp"
#include "storage/temporary.hpp"

namespace millrace::run {
namespace {

/// Each holds some descriptors and threads that no budget counts.
std::size_t most_items_at_once(const job::Job& job) {
  constexpr std::int64_t most_items = 64;
  constexpr std::int64_t descriptors_of_driver = 128;
  const std::int64_t descriptors = 5 + 4 * (std::ssize(job.inputs) + std::ssize(job.outputs));
  return std::clamp<std::int64_t>((sysconf(_SC_OPEN_MAX) - descriptors_of_driver) / descriptors, 1,
                                  most_items);
}

memory::Bytes caps_of(const job::Resources& resources) {
  constexpr std::int64_t none = std::numeric_limits<std::int64_t>::max();
  return {resources.device_memory_bytes.value_or(none), resources.host_memory_bytes.value_or(none)};
}

/// Compares the records of an item's files with what a run of the item would record now.
class RecordCheck {
 public:
  explicit RecordCheck(const job::Job& job) : job_(job) {}

  /// The inputs' headers are read only if the record is otherwise this job's.
  bool is_current(const job::Batch::Written& file) {
    const std::optional<std::string> maker = storage::recorded_maker(file.path);
    if (!maker || job_.provenance.empty() || !maker->starts_with(job_.provenance)) {
      return false;
    }
    if (!corrections_) {
      InputFiles inputs(job_, {});
      corrections_ = corrections_of(job_, inputs);
    }
    return maker == made_text(job_, file.role, *corrections_);
  }

 private:
  const job::Job& job_;
  std::optional<std::string> corrections_;
};

class BatchRun {
  using Step = job::Portion::Step;

 public:
  BatchRun(const job::Batch& batch, const Loan& loan, const Observer& observer,
           trace::Recorder* recorder)
      : batch_(batch),
        loan_(loan),
        recorder_(recorder),
        threads_(batch.resources().threads.value_or(usable_cores())),
        ledger_(recorder),
        governor_(loan.governor, caps_of(batch.resources()), ledger_),
        crew_(threads_, batch.size()),
        account_(batch.size(), observer) {}

  Report run(const std::stop_token& stop) && {
    const Stopwatch stopwatch;
    const std::stop_callback pass_on(stop, [this] { stop_.request_stop(); });
    std::vector<std::future<void>> others(
        std::min({batch_.size(), static_cast<std::size_t>(threads_),
                  most_items_at_once(batch_.job(0))}) -
        1);
    for (std::future<void>& other : others) {
      other = std::async(std::launch::async, &BatchRun::take_items, this);
    }
    take_items();
    for (std::future<void>& other : others) {
      other.get();
    }
    Report report = std::move(account_).conclude();
    report.memory.device_peak_bytes = ledger_.peak().device;
    report.memory.largest_buffer_bytes = ledger_.largest().device;
    report.memory.host_peak_bytes = ledger_.peak().host;
    report.wall_s = stopwatch.seconds();
    return report;
  }

 private:
  void take_items() {
    for (std::size_t index = next_++; index < batch_.size(); index = next_++) {
      Report::Item item;
      try {
        take_item(index, item);
      } catch (...) {
        const Error error = current_error();
        item.error = error.what();
        account_.add_run(index, {.error = error, .items = {item}}, 0);
      }
    }
  }

  void take_item(std::size_t index, Report::Item& item) {
    job::Job job = batch_.job(index);
    item.input = batch_.first_input(index);
    const std::vector<job::Batch::Written> files = batch_.files_written(index);
    std::ranges::transform(files, std::back_inserter(item.outputs), &job::Batch::Written::path);
    fail_if_cancelled(stop_.get_token());

    clear_folders(item.outputs, job.outputs.front().sandbox.get());
    // Taken before any pixel is read, so that an input that changes meanwhile is run again.
    job.provenance = storage::provenance_of(batch_.recipe(), job.input_paths()).value_or("");
    if (needs_no_run(job, files)) {
      crew_.excuse();
      item.status = Report::Status::skipped;
      account_.add_unrun(index, item);
      return;
    }
    const int share =
        crew_.hire(batch_.size() > 1 && threads_ > 1 ? useful_threads(job, loan_.options) : 1);
    if (share != threads_) {
      job.resources.threads = share;
      job.resources.shares_device = true;
    }
    Report report = run_with_crew(job, index, share);
    if (resume_ && job.portion.step == Step::whole && !report.error &&
        !storage::recorded_maker(files.back().path) && !has_lost_record_.exchange(true)) {
      account_.warn(fmt::format(
          "{}: neither the file nor the cache takes a record, so a later --resume will not skip it",
          files.back().path.string()));
    }
    const bool is_fatal = report.error && stops_a_batch(*report.error);
    account_.add_run(index, std::move(report), static_cast<double>(share) / threads_);
    if (is_fatal) {
      stop_.request_stop();
    }
  }

  bool needs_no_run(const job::Job& job, const std::vector<job::Batch::Written>& files) {
    RecordCheck records(job);
    if (job.portion.step == Step::check) {
      std::ranges::for_each(files, [&](const auto& file) { check_written(records, file); });
      return true;
    }
    const bool is_merge = job.portion.step == Step::merge;
    const bool may_skip = resume_ || (is_merge && !job::is_folder(parts_folder_of(job)));
    if (!may_skip ||
        !std::ranges::all_of(files, [&](const auto& file) { return records.is_current(file); })) {
      return false;
    }
    if (is_merge && !job.portion.keeps_parts) {
      remove_shard_files(job);
    }
    return true;
  }

  void check_written(RecordCheck& records, const job::Batch::Written& file) {
    if (!job::name_exists(file.path)) {
      fail(ErrorKind::file, "no shard has written {}", file.path.string());
    }
    if (!storage::recorded_maker(file.path)) {
      account_.warn(fmt::format("{} has no record that this machine can read, so it may be older",
                                file.path.string()));
    } else if (!records.is_current(file)) {
      fail(ErrorKind::file, "{} is from another job or release, or its input has changed since",
           file.path.string());
    }
  }

  Report run_with_crew(const job::Job& job, std::size_t index, int share) {
    const Loan loan{
        loan_.options,     governor_,
        loan_.open_device, ledger_.peak().device == 0 ? loan_.early_share * share / threads_ : 0,
        &findings_,        account_.lost_devices(),
        batch_.size() == 1};
    try {
      Report report =
          run_item(job, loan, account_.observer_for(index, stop_.get_token()), recorder_);
      crew_.release(share, report.memory);
      return report;
    } catch (...) {
      crew_.release(share, {});
      throw;
    }
  }

  void clear_folders(const std::vector<std::filesystem::path>& outputs,
                     const PathSandbox* sandbox) {
    const std::scoped_lock lock(clearing_);
    for (const std::filesystem::path& output : outputs) {
      const std::filesystem::path folder = identities_.link_target(output).parent_path();
      if (cleared_folders_.insert(folder).second) {
        storage::remove_leftovers(CheckedPath(folder, sandbox).path());
      }
    }
  }

  const job::Batch& batch_;
  bool resume_ = batch_.portion().resume != job::Portion::Resume::nothing;
  const Loan& loan_;
  trace::Recorder* recorder_;
  int threads_;
  memory::Ledger ledger_;
  memory::Governor governor_;
  Crew crew_;
  BatchAccount account_;
  Findings findings_{Findings::Runs::items};
  std::stop_source stop_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<bool> has_lost_record_ = false;

  std::mutex clearing_;
  job::FileIdentities identities_;
  std::unordered_set<std::string> cleared_folders_;
};

}  // namespace

job::Batch find_batch(const job::Request& request, const graph::Registry& registry) {
  const auto count_planes = [](const job::Input& input) -> std::int64_t {
    try {
      return formats::builtin_drivers()
          .open({input.path, input.sandbox}, input.reading)
          ->planes()
          .count;
    } catch (const Error&) {
      return 1;  // Its run will say what is wrong.
    }
  };
  const auto is_output = [](const std::filesystem::path& path) {
    return storage::recorded_maker(path).has_value();
  };
  return job::check_batch(request, registry,
                          {count_planes, is_output, formats::builtin_drivers().input_extensions(),
                           formats::DriverTable::folder_image_extensions()});
}

Report run_batch(const job::Batch& batch, const Loan& loan, const Observer& observer,
                 trace::Recorder* recorder) {
  return batch.size() == 0 ? Report{}
                           : BatchRun(batch, loan, observer, recorder).run(observer.stop);
}

bool has_outputs(const job::Batch& batch, std::filesystem::file_time_type since) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    job::Job job = batch.job(index);
    job.provenance = storage::provenance_of(batch.recipe(), job.input_paths()).value_or("");
    RecordCheck records(job);
    for (const job::Batch::Written& file : batch.files_written(index)) {
      std::error_code missing;
      if (storage::recorded_maker(file.path) ? !records.is_current(file)
                                             : last_write_time(file.path, missing) < since) {
        return false;
      }
    }
  }
  return true;
}

Report::Item named_item(const Report& report, const job::Batch& batch, std::size_t index) {
  Report::Item item = report.items[index];
  if (item.outputs.empty() && batch.portion().step != job::Portion::Step::measure) {
    item.input = batch.first_input(index);
    std::ranges::transform(batch.files_written(index), std::back_inserter(item.outputs),
                           &job::Batch::Written::path);
  }
  return item;
}

void name_items(Report& report, const job::Batch& batch) {
  for (std::size_t index = 0; index < report.items.size(); ++index) {
    report.items[index] = named_item(report, batch, index);
  }
}

}  // namespace millrace::run
