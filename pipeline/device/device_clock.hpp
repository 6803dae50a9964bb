#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "trace/recorder.hpp"

namespace millrace::device {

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
