#include "plan/ceilings.hpp"

#include <algorithm>
#include <functional>

#include "plan/footprint.hpp"

namespace millrace::plan {
namespace {

Size largest_square(const Footprint& footprint, const std::function<bool(const Bounds&)>& allows) {
  const Size image = footprint.image();
  std::int64_t allowed = 0;
  std::int64_t refused = std::max(image.width, image.height) + 1;
  while (allowed + 1 < refused) {
    const std::int64_t side = (allowed + refused) / 2;
    const Bounds chunk = footprint.survey(smaller(image, {side, side}), Thoroughness::sample);
    (allows(chunk) ? allowed : refused) = side;
  }
  return smaller(image, {allowed, allowed});
}

}  // namespace

std::vector<Ceiling> ceilings(const PlannedPass& planned, const std::vector<Store>& stores,
                              const Limits& limits) {
  const Footprint footprint(planned.pass, planned.program, stores, limits);
  std::vector<Ceiling> all;
  const auto add = [&](std::string_view limit, const std::function<bool(const Bounds&)>& allows) {
    all.push_back({limit, largest_square(footprint, allows)});
  };
  add("device_memory", [&](const Bounds& chunk) {
    return footprint.device_bytes(footprint.buffers(chunk), planned.schedule.device_slots) <=
           limits.device_bytes;
  });
  add("max_alloc", [&](const Bounds& chunk) {
    return footprint.buffers(chunk).largest_bytes() <= limits.max_alloc_bytes;
  });
  add("host_memory",
      [&](const Bounds& chunk) { return footprint.least_host_bytes(chunk) <= limits.host_bytes; });
  add("index_range", [&](const Bounds& chunk) {
    return footprint.buffers(chunk).largest_bytes() <= max_buffer_bytes;
  });
  add("max_launch_ms", [&](const Bounds& chunk) {
    return footprint.longest_launch_ms(chunk) <= limits.max_launch_ms;
  });
  std::ranges::stable_sort(all, {}, [](const Ceiling& ceiling) { return ceiling.chunk.area(); });
  return all;
}

}  // namespace millrace::plan
