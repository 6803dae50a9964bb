#include "device/timeline.hpp"

#include <algorithm>
#include <limits>

namespace millrace::device {
namespace {

unsigned index_of(Lane lane) {
  return static_cast<unsigned>(lane) - static_cast<unsigned>(Lane::upload);
}

unsigned bit_of(Lane lane) {
  return 1U << index_of(lane);
}

}  // namespace

void Timeline::add(const std::vector<DeviceSpan>& chunk) {
  for (const DeviceSpan& span : chunk) {
    pending_.at(index_of(span.lane)).push_back(span);
    const bool is_launch = span.lane == Lane::compute || span.lane == Lane::deflate;
    if (is_launch && span.end_ns > span.start_ns) {
      longest_launch_ns_ = std::max(longest_launch_ns_, span.end_ns - span.start_ns);
    }
  }
  if (!chunk.empty()) {
    sum_until(chunk.front().start_ns);
  }
}

double Timeline::busy_s(std::initializer_list<Lane> lanes) const {
  unsigned wanted = 0;
  for (const Lane lane : lanes) {
    wanted |= bit_of(lane);
  }
  Timeline whole = *this;
  whole.sum_until(std::numeric_limits<std::uint64_t>::max());
  std::uint64_t total_ns = 0;
  for (unsigned busy = 0; busy < ns_by_busy_lanes_.size(); ++busy) {
    total_ns += (busy & wanted) == wanted ? whole.ns_by_busy_lanes_[busy] : 0;
  }
  return static_cast<double>(total_ns) * 1e-9;
}

void Timeline::sum_until(std::uint64_t end_ns) {
  while (summed_until_ns_ < end_ns) {
    unsigned busy = 0;
    std::uint64_t change_ns = end_ns;
    for (std::deque<DeviceSpan>& spans : pending_) {
      while (!spans.empty() && spans.front().end_ns <= summed_until_ns_) {
        spans.pop_front();
      }
      if (!spans.empty()) {
        const DeviceSpan& span = spans.front();
        const bool has_started = span.start_ns <= summed_until_ns_;
        busy |= has_started ? bit_of(span.lane) : 0;
        change_ns = std::min(change_ns, has_started ? span.end_ns : span.start_ns);
      }
    }
    ns_by_busy_lanes_[busy] += change_ns - summed_until_ns_;
    summed_until_ns_ = change_ns;
  }
}

}  // namespace millrace::device
