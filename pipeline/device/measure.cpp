#include "device/measure.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "device/device.hpp"
#include "device/measure_gauge.hpp"
#include "device/measure_rules.hpp"
#include "memory/machine.hpp"

namespace millrace::device {
namespace {

/// Beyond any cache, and long enough to hide the cost of starting a command.
constexpr std::int64_t rate_buffer_bytes = 256 * mib;
constexpr std::int64_t smallest_refused_bytes = 16 * mib;
constexpr std::int64_t buffers_in_bound = 128;

std::int64_t host_available_bytes() {
  std::ifstream lines("/proc/meminfo");
  for (std::string key; lines >> key;) {
    if (std::int64_t count = 0; key == "MemAvailable:" && lines >> count) {
      return count * kib;
    }
  }
  return memory::machine_bytes();
}

std::int64_t whole_grains(std::int64_t bytes) {
  return bytes / Gauge::grain_bytes * Gauge::grain_bytes;
}

/// With smaller buffers if the device is nearly full.
Rates rates_within(Gauge& gauge, std::int64_t buffer_bytes) {
  try {
    return gauge.rates(whole_grains(buffer_bytes));
  } catch (const OutOfDeviceMemory&) {
    if (buffer_bytes < smallest_refused_bytes) {
      throw;
    }
  }
  return rates_within(gauge, buffer_bytes / 2);
}

/// Takes buffers until the bound, a spill, or a refusal that halving them does not get past.
Capacity take_memory(Gauge& gauge, const Info& info, std::int64_t bound_bytes, const Rates& rates) {
  std::vector<cl::Buffer> held;
  std::vector<Touch> touches;
  std::int64_t held_bytes = 0;
  std::int64_t step_bytes =
      std::min(std::max(bound_bytes / buffers_in_bound, 64 * mib), info.max_alloc_bytes);
  while (const std::int64_t bytes = whole_grains(std::min(step_bytes, bound_bytes - held_bytes))) {
    try {
      const std::int64_t host_bytes = host_available_bytes();
      held.push_back(gauge.touched_buffer(bytes));
      if (!shares_host_memory(info)) {
        touches.push_back({.bytes = bytes,
                           .bytes_per_s = gauge.kernel_rate(held.back(), held.back(), bytes),
                           .host_lost_bytes = host_bytes - host_available_bytes()});
      }
      held_bytes += bytes;
    } catch (const OutOfDeviceMemory&) {
      if (bytes <= smallest_refused_bytes) {
        return {held_bytes, bound_bytes, Capacity::End::out_of_memory};
      }
      step_bytes = bytes / 2;
    }
    if (const std::optional<std::int64_t> kept = bytes_before_spill(touches, rates)) {
      return {*kept, bound_bytes, Capacity::End::spill};
    }
  }
  return {held_bytes, bound_bytes, Capacity::End::bound};
}

}  // namespace

Measurement measure(const Info& info, std::optional<std::int64_t> cap_bytes) {
  const std::int64_t host_free_bytes = std::min(host_available_bytes(), memory::machine_bytes());
  const std::int64_t bound_bytes =
      whole_grains(std::min(safe_bound_bytes(info, host_free_bytes),
                            cap_bytes.value_or(std::numeric_limits<std::int64_t>::max())));
  constexpr std::int64_t least_bytes = Gauge::rate_buffers * Gauge::grain_bytes;
  if (bound_bytes < least_bytes) {
    fail(ErrorKind::budget, "measuring {} needs a --device-memory of at least {}", info.name,
         format_bytes(least_bytes));
  }
  Device device(info);
  Gauge gauge(device);
  const Rates rates = rates_within(
      gauge,
      std::min({rate_buffer_bytes, bound_bytes / Gauge::rate_buffers, info.max_alloc_bytes}));
  return {rates, take_memory(gauge, info, bound_bytes, rates)};
}

}  // namespace millrace::device
