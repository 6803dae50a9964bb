#include "batch/engine.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <limits>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "batch/batch_report.hpp"
#include "batch/job_run.hpp"
#include "batch/parts_folder.hpp"
#include "batch/records.hpp"
#include "batch/thread_budget.hpp"
#include "core/error.hpp"
#include "job/paths.hpp"
#include "memory/machine.hpp"
#include "storage/output_record.hpp"
#include "storage/remote_files.hpp"
#include "storage/temporary.hpp"

namespace millrace::batch {
namespace {

/// Each item in flight holds some file descriptors and threads that no budget counts.
std::size_t most_items_at_once(const job::Job& job) {
  constexpr std::int64_t most_items = 64;
  constexpr std::int64_t descriptors_of_driver = 128;
  constexpr std::int64_t descriptors_of_connections = 64;
  constexpr std::int64_t descriptors_of_spools = 48;
  const auto takes_volumes = [](const job::Stage& stage) {
    return stage.definition->takes_volumes;
  };
  const auto is_table = [](const job::Output& output) {
    const formats::Driver* driver = formats::builtin_drivers().find_writer(output.path);
    return driver != nullptr && driver->abilities().lists_objects;
  };
  const std::int64_t spooling = std::ranges::count_if(job.stages, takes_volumes) +
                                std::ranges::count_if(job.outputs, is_table);
  const std::int64_t descriptors =
      5 + spooling * descriptors_of_spools +
      4 * (std::ssize(job.inputs) + std::ssize(job.outputs)) +
      (storage::count_urls(job.input_paths()) > 0 ? descriptors_of_connections : 0);
  return std::clamp<std::int64_t>((sysconf(_SC_OPEN_MAX) - descriptors_of_driver) / descriptors, 1,
                                  most_items);
}

memory::Bytes caps_of(const job::Resources& resources) {
  constexpr std::int64_t none = std::numeric_limits<std::int64_t>::max();
  return {resources.device_memory_bytes.value_or(none), resources.host_memory_bytes.value_or(none)};
}

}  // namespace

/// What the items of one batch share while they run side by side.
class Engine::BatchRun {
  using Phase = job::Portion::Phase;

 public:
  BatchRun(Engine& engine, const job::Batch& batch, const Observer& observer,
           trace::Recorder* recorder, exec::ReductionCache* reductions)
      : engine_(engine),
        batch_(batch),
        recorder_(recorder),
        report_(batch.size(), observer),
        reductions_(reductions != nullptr ? reductions : &own_reductions_) {}

  std::size_t items_at_once() const {
    return std::min(
        {batch_.size(), static_cast<std::size_t>(threads_), most_items_at_once(batch_.job(0))});
  }

  void cancel() { stop_.request_stop(); }

  /// Skips an item that is up to date. Otherwise it waits for the item's threads and runs its job.
  void run_item(std::size_t index) {
    Report::Item item;
    try {
      job::Job job = batch_.job(index);
      item = listed_item(batch_, index);
      fail_if_cancelled(stop_.get_token());
      if (job.array_output() == nullptr) {
        remove_leftovers(item.outputs, job.outputs.front().sandbox.get());
      }
      const auto remote_files = std::make_shared<storage::RemoteFiles>(stop_.get_token());
      for (job::Input& input : job.inputs) {
        input.remote_files = remote_files;
      }
      const std::vector<std::filesystem::path> files = files_read(job, engine_.drivers_);
      if (job.array_output() == nullptr) {
        refuse_replacing(files, batch_.files_written(index), engine_.drivers_);
      }
      // Provenance is taken before any pixel is read, so an input that changes meanwhile is rerun.
      if (!job.depends_on_caller()) {
        job.provenance = storage::provenance_of(batch_.recipe(), files, *remote_files).value_or("");
      }
      if (can_skip(job, batch_.files_written(index))) {
        thread_budget_.skip();
        item.status = Report::Status::skipped;
        report_.add_item(index, item);
        return;
      }

      ThreadBudget::Share share = thread_budget_.acquire(wanted_threads(job));
      if (share.threads() != threads_) {
        job.resources.threads = share.threads();
        job.resources.shares_device = true;
      }
      const double fraction = static_cast<double>(share.threads()) / threads_;
      exec::RunContext context{
          .governor = governor_,
          .devices = {engine_.devices_, report_.lost_devices()},
          .observer = report_.observer_for(index, stop_.get_token()),
          .recorder = recorder_,
          .reductions = reductions_,
          .prefetch_share = ledger_.peak().device == 0 ? prefetch_share_ * fraction : 0};
      Report report = run_job(job, engine_.caps_, engine_.drivers_, context);
      share.note_memory(report.memory);

      if (!report.error && job.portion.phase == Phase::whole) {
        warn_if_unrecorded(item.outputs.back());
      }
      const bool is_fatal = report.error && stops_a_batch(*report.error);
      report_.add_run(index, std::move(report), fraction);
      if (is_fatal) {
        cancel();
      }
    } catch (...) {
      const Error error = current_error();
      item.error = error.what();
      report_.add_run(index, {.error = error, .items = {item}}, 0);
    }
  }

  Report take_report() {
    Report report = std::move(report_).finish();
    report.memory.device_peak_bytes = ledger_.peak().device;
    report.memory.largest_buffer_bytes = ledger_.largest().device;
    report.memory.host_peak_bytes = ledger_.peak().host;
    report.wall_s = stopwatch_.seconds();
    return report;
  }

 private:
  bool resumes() const { return batch_.portion().resume != job::Portion::Resume::nothing; }

  int wanted_threads(const job::Job& job) const {
    return batch_.size() > 1 && threads_ > 1 ? useful_threads(job, engine_.caps_, engine_.drivers_)
                                             : 1;
  }

  /// Removes the temporary files that killed runs have left, once for each folder.
  void remove_leftovers(const std::vector<std::filesystem::path>& outputs,
                        const PathSandbox* sandbox) {
    const std::scoped_lock lock(cleaning_);
    for (const std::filesystem::path& output : outputs) {
      const std::filesystem::path folder = identities_.link_target(output).parent_path();
      if (!is_url(output.native()) && cleaned_folders_.insert(folder).second) {
        storage::remove_leftovers(CheckedPath(folder, sandbox).path());
      }
    }
  }

  bool can_skip(const job::Job& job, const std::vector<job::Batch::Written>& files) {
    RecordCheck records(job, engine_.drivers_);
    if (job.portion.phase == Phase::check) {
      std::ranges::for_each(files, [&](const auto& file) { check_written(records, file); });
      return true;
    }
    // A merge whose parts are gone may have been done before.
    const bool is_merge = job.portion.phase == Phase::merge;
    const bool may_skip = resumes() || (is_merge && !job::is_folder(parts_folder_of(job)));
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
    if (!storage::output_exists(file.path)) {
      fail(ErrorKind::file, "no shard has written {}", file.path.string());
    }
    if (!storage::recorded_maker(file.path)) {
      report_.warn(fmt::format("{} has no record that this machine can read, so it may be older",
                               file.path.string()));
    } else if (!records.is_current(file)) {
      fail(ErrorKind::file, "{} is from another job or release, or its input has changed since",
           file.path.string());
    }
  }

  void warn_if_unrecorded(const std::filesystem::path& output) {
    if (resumes() && !storage::recorded_maker(output) && !has_lost_record_.exchange(true)) {
      report_.warn(fmt::format(
          "{}: neither the file nor the cache takes a record, so a later --resume will not skip it",
          output.string()));
    }
  }

  Engine& engine_;
  const job::Batch& batch_;
  trace::Recorder* recorder_;
  BatchReport report_;
  Stopwatch stopwatch_;
  double prefetch_share_ = engine_.take_prefetch_share();
  int threads_ = batch_.resources().threads.value_or(memory::usable_cores());
  ThreadBudget thread_budget_{threads_, batch_.size()};
  memory::Ledger ledger_{recorder_};
  memory::Governor governor_{engine_.governor_at(batch_.resources().nesting_depth),
                             caps_of(batch_.resources()), ledger_};
  exec::ReductionCache own_reductions_{exec::ReductionCache::Runs::items};
  exec::ReductionCache* reductions_;
  std::stop_source stop_;
  std::atomic<bool> has_lost_record_ = false;

  std::mutex cleaning_;
  job::FileIdentities identities_;
  std::unordered_set<std::string> cleaned_folders_;
};

Report Engine::run(const job::Batch& batch, const Observer& observer, trace::Recorder* recorder,
                   exec::ReductionCache* reductions) {
  if (batch.size() == 0) {
    return {};
  }
  BatchRun run(*this, batch, observer, recorder, reductions);
  const std::stop_callback cancelling(observer.stop, [&] { run.cancel(); });
  std::atomic<std::size_t> next = 0;
  const auto run_items = [&] {
    for (std::size_t index = next++; index < batch.size(); index = next++) {
      run.run_item(index);
    }
  };

  std::vector<std::future<void>> other_threads(run.items_at_once() - 1);
  for (std::future<void>& other : other_threads) {
    other = std::async(std::launch::async, run_items);
  }
  run_items();
  for (std::future<void>& other : other_threads) {
    other.get();
  }
  return run.take_report();
}

Report Engine::run(const job::Job& job, const Observer& observer, trace::Recorder* recorder,
                   exec::ReductionCache* reductions) {
  exec::RunContext context{.governor = governor_,
                           .devices = {devices_, {}},
                           .observer = observer,
                           .recorder = recorder,
                           .reductions = reductions,
                           .prefetch_share = take_prefetch_share()};
  return run_job(job, caps_, drivers_, context);
}

memory::Governor& Engine::governor_at(int nesting_depth) {
  const std::scoped_lock lock(nesting_);
  return nesting_depth == 0 ? governor_ : nested_governors_[nesting_depth];
}

void Engine::open(const std::vector<device::Info>& devices) {
  std::vector<std::shared_future<device::Device&>> openings;
  openings.reserve(devices.size());
  for (const device::Info& info : devices) {
    openings.push_back(devices_.open(info, nullptr));
  }
  std::ranges::for_each(openings, [](const auto& opening) { opening.wait(); });
  if (devices_.open_devices().empty()) {
    openings.front().get();
  }
}

bool Engine::is_responsive() const {
  return std::ranges::all_of(devices_.open_devices(), &device::Device::is_responsive);
}

Engine::MemoryUse Engine::memory_use() const {
  MemoryUse use{governor_.granted()};
  for (const device::Device* device : devices_.open_devices()) {
    use.pooled_device_bytes += device->pooled_bytes();
  }
  return use;
}

void Engine::free_buffers() {
  std::ranges::for_each(devices_.open_devices(), &device::Device::clear_pool);
}

}  // namespace millrace::batch
