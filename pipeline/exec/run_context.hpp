#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "core/stopwatch.hpp"
#include "device/timeline.hpp"
#include "exec/devices.hpp"
#include "memory/governor.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"
#include "objects/workspace.hpp"
#include "plan/budgets.hpp"
#include "trace/recorder.hpp"

namespace millrace::exec {

class ReductionCache;

/// Measures the time during which at least one thread was between enter() and leave().
class SharedStopwatch {
 public:
  void enter();
  void leave();
  double seconds() const;

 private:
  mutable std::mutex mutex_;
  int inside_ = 0;
  Stopwatch since_first_;
  double seconds_ = 0;
};

/// The counts and times of a run, over all of its planes and passes.
struct RunStats {
  Progress progress;
  std::int64_t decoded_bytes = 0;  ///< The inputs' samples, each time that they were decoded.
  std::int64_t needed_bytes = 0;   ///< The inputs' samples, with each block counted once.
  double read_s = 0;
  double decode_s = 0;  ///< The time of the kernels that decode.
  double longest_decode_launch_s = 0;
  double encode_s = 0;
  SharedStopwatch writing;
  /// One for each device index, and for each of the passes that run at the same time.
  std::map<std::pair<int, std::size_t>, device::Timeline> timelines;
};

/// What the run of one job works with, and what it has done so far.
struct RunContext {
  memory::Governor& governor;
  DeviceSet devices;
  Observer observer;
  trace::Recorder* recorder = nullptr;
  ReductionCache* reductions = nullptr;  ///< Null if no other run shares this run's statistics.
  /// The run's share, from 0 to 1, of the engine's memory for prefetching. It is 0 once the engine
  /// has opened its devices.
  double prefetch_share = 0;

  Stopwatch stopwatch;
  memory::Ledger ledger{recorder};
  RunStats stats;
  Report report{.items = {{.status = Report::Status::done}}};

  Report::Item& item() { return report.items.front(); }

  /// Emits each distinct warning once for the whole run, however many planes raise it.
  void warn(const std::string& message);
  void show_progress() const;

  /// Lends the host's budget to a step that runs while no pass does.
  objects::Workspace workspace(const plan::Budgets& budgets, const std::filesystem::path& folder);

  /// Completes the report from the statistics and the ledger, and gives it up.
  Report take_report();
};

/// Names the activity that took longest, as Report::limited_by does, or is empty if none took time.
std::string_view limiting_activity(const Report::Busy& busy);

}  // namespace millrace::exec
