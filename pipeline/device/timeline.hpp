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

/// Here only the device's four: upload, compute, deflate and download.
using trace::Lane;

/// One command, on the device's clock.
struct Span {
  Lane lane = Lane::compute;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
};

/// How long the lanes of a device were busy, alone and together. It keeps only sums and the last
/// few spans, however long the run.
class Timeline {
 public:
  /// Adds a chunk's commands, in order. No later chunk starts before this one.
  void add(const std::vector<Span>& chunk);

  /// The time during which all of `lanes` were busy.
  double busy_s(std::initializer_list<Lane> lanes) const;
  double longest_launch_ms() const { return static_cast<double>(longest_launch_ns_) * 1e-6; }

 private:
  void sum_until(std::uint64_t end_ns);

  std::array<std::deque<Span>, 4> pending_;
  std::array<std::uint64_t, 16> ns_by_busy_lanes_{};  ///< Indexed by a bit for each lane.
  std::uint64_t summed_until_ns_ = 0;
  std::uint64_t longest_launch_ns_ = 0;
};

/// Puts a device's times on the host's clock. OpenCL 1.2 cannot read both at once, so each command
/// narrows the gap between them: it was queued after the host asked, and ended before the host saw.
class DeviceClock {
 public:
  using Time = trace::Clock::time_point;

  void saw_queued(Time asked, std::uint64_t queued_ns) {
    zero_ = std::max(zero_, asked - std::chrono::nanoseconds(queued_ns));
  }
  void saw_ended(Time seen, std::uint64_t end_ns) {
    zero_ = std::min(zero_, seen - std::chrono::nanoseconds(end_ns));
  }
  Time on_host(std::uint64_t device_ns) const {
    return zero_ + std::chrono::nanoseconds(device_ns);
  }

 private:
  Time zero_ = Time::min();
};

}  // namespace millrace::device
