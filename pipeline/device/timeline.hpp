#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <vector>
#include "trace/recorder.hpp"

namespace millrace::device {

/// A device has four of the lanes: upload, compute, deflate and download.
using trace::Lane;

/// The execution of one command, on the device's clock.
struct DeviceSpan {
  Lane lane = Lane::compute;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
};

/// Sums how long the lanes of a device were busy, alone and together. It keeps only sums and the
/// last few spans, however long the run.
class Timeline {
 public:
  /// Adds a chunk's commands, in order. Chunks must be added in the order in which they started.
  void add(const std::vector<DeviceSpan>& chunk);

  /// The time during which all of `lanes` were busy.
  double busy_s(std::initializer_list<Lane> lanes) const;
  double longest_launch_ms() const { return static_cast<double>(longest_launch_ns_) * 1e-6; }

 private:
  void sum_until(std::uint64_t end_ns);

  std::array<std::deque<DeviceSpan>, 4> pending_;
  std::array<std::uint64_t, 16> ns_by_busy_lanes_{};  ///< Indexed by a bit mask of lanes.
  std::uint64_t summed_until_ns_ = 0;
  std::uint64_t longest_launch_ns_ = 0;
};

/// Converts a device's timestamps to the host's clock. OpenCL 1.2 cannot read both clocks at once,
/// so each command bounds their offset: it was queued after a known host time, and ended before
/// one.
class DeviceClock {
 public:
  using Time = trace::Clock::time_point;

  void observe_queued(Time host_before, std::uint64_t queued_ns) {
    zero_ = std::max(zero_, host_before - std::chrono::nanoseconds(queued_ns));
  }
  void observe_ended(Time host_after, std::uint64_t end_ns) {
    zero_ = std::min(zero_, host_after - std::chrono::nanoseconds(end_ns));
  }
  Time on_host(std::uint64_t device_ns) const {
    return zero_ + std::chrono::nanoseconds(device_ns);
  }

 private:
  Time zero_ = Time::min();  ///< The host's time at which the device's clock read 0.
};

}  // namespace millrace::device
