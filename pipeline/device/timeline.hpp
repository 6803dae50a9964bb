#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <vector>

#include "trace/recording.hpp"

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

}  // namespace millrace::device
