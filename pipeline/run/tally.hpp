#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include "core/geometry.hpp"
#include "device/timeline.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"

namespace millrace::run {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// The time during which at least one thread was between enter() and leave().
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

/// What a run has done so far, over all of its planes and passes.
struct Tally {
  Progress progress;
  Size chunk;  ///< Of the latest pass that wrote an output at full size.
  int replans = 0;
  std::int64_t decoded_bytes = 0;  ///< Of inputs.
  std::int64_t needed_bytes = 0;   ///< The same, with each block counted once.
  double read_s = 0;
  std::atomic<double> early_read_s = 0;  ///< Of a head start.
  double encode_s = 0;
  SharedStopwatch writing;
  std::map<int, device::Timeline> timelines;  ///< By device.

  /// Sets the report's times. Those of its devices are their mean.
  void time(Report& report) const;
};

/// The name of the longest step; empty if none took any time.
std::string_view limiting_step(const Report::Busy& busy);

}  // namespace millrace::run
