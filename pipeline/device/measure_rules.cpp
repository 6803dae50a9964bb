#include "device/measure_rules.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace millrace::device {
namespace {

/// Fewer may be another program's turn on the device, or its own use of the host's memory.
constexpr int suspects_of_a_spill = 3;

bool looks_spilled(const Touch& touch, const Rates& rates) {
  // A small buffer is slow anywhere, but only one on the host is as slow as the bus.
  const bool is_behind_bus =
      touch.bytes_per_s < rates.kernel / 3 && touch.bytes_per_s < rates.pinned_both * 1.5;
  const bool cost_the_host = touch.host_lost_bytes > touch.bytes / 4 * 3;
  return is_behind_bus || cost_the_host;
}

}  // namespace

std::int64_t safe_bound_bytes(const Info& info, std::int64_t host_free_bytes) {
  if (!shares_host_memory(info)) {
    return info.memory_bytes;
  }
  // The host's pages are slow to touch for the first time, so more would take too long.
  return std::min({info.memory_bytes, host_free_bytes / 4, 2 * gib});
}

std::optional<std::int64_t> bytes_before_spill(std::span<const Touch> touches, const Rates& rates) {
  std::int64_t bytes = 0;
  std::int64_t sound_bytes = 0;
  int suspects = 0;
  for (const Touch& touch : touches) {
    bytes += touch.bytes;
    if (looks_spilled(touch, rates)) {
      ++suspects;
    } else {
      suspects = 0;
      sound_bytes = bytes;
    }
  }
  return suspects >= suspects_of_a_spill ? std::optional(sound_bytes) : std::nullopt;
}

}  // namespace millrace::device
