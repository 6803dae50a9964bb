#include "plan/sizing.hpp"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace millrace::plan {
namespace {

constexpr double nearly_as_fast = 1.15;
/// Files lie in rows, so of two shapes that cost about the same, the wide one is quicker.
constexpr double tall_penalty = 1.02;
/// With less work in a chunk than this, a run would seem to hang. Refusing it is kinder.
constexpr std::int64_t least_useful_px = 2048;

/// Powers of two below the unit, then the unit doubled again and again, then `most`.
std::vector<std::int64_t> sides_to_try(std::int64_t unit, std::int64_t most) {
  std::vector<std::int64_t> sides;
  for (std::int64_t side = 1; side < std::min(unit, most); side *= 2) {
    sides.push_back(side);
  }
  for (std::int64_t side = unit; side < most; side *= 2) {
    sides.push_back(side);
  }
  sides.push_back(most);
  return sides;
}

std::int64_t largest_area(const Bounds& chunk) {
  return std::ranges::max(chunk.computed, {}, &Size::area).area();
}

std::vector<Schedule> sampled_schedules(const Footprint& footprint, Size most) {
  const std::int64_t least_px =
      std::min(least_useful_px, largest_area(footprint.survey(most, Thoroughness::sample)));
  std::vector<Schedule> schedules;
  for (const std::int64_t height : sides_to_try(footprint.unit().height, most.height)) {
    for (const std::int64_t width : sides_to_try(footprint.unit().width, most.width)) {
      const Bounds chunk =
          footprint.survey(footprint.pass().chunk_for({width, height}), Thoroughness::sample);
      if (largest_area(chunk) < least_px) {
        continue;
      }
      if (std::optional<Schedule> schedule = footprint.arrange(chunk, Thoroughness::sample)) {
        schedules.push_back(std::move(*schedule));
      }
    }
  }
  return schedules;
}

std::optional<Schedule> exact_schedule(const Footprint& footprint, Size chunk) {
  return footprint.arrange(footprint.survey(chunk, Thoroughness::exact), Thoroughness::exact);
}

}  // namespace

std::optional<Schedule> choose_schedule(const Footprint& footprint, const Limits& limits) {
  const Size most = footprint.pass().chunk_for(limits.chunk.value_or(footprint.image()));
  if (limits.chunk) {
    if (std::optional<Schedule> asked = exact_schedule(footprint, most)) {
      return asked;
    }
  }

  std::vector<Schedule> schedules = sampled_schedules(footprint, most);
  while (!schedules.empty()) {
    const double good_s =
        nearly_as_fast * std::ranges::min_element(schedules, {}, &Schedule::cost_s)->cost_s;
    const auto choice = std::ranges::min_element(schedules, {}, [&](const Schedule& schedule) {
      const Size chunk = schedule.walk.chunks.block;
      return std::tuple(schedule.cost_s > good_s, chunk.area(),
                        schedule.cost_s * (chunk.height > chunk.width ? tall_penalty : 1));
    });
    if (std::optional<Schedule> exact = exact_schedule(footprint, choice->walk.chunks.block)) {
      return exact;
    }
    schedules.erase(choice);
  }
  return std::nullopt;
}

}  // namespace millrace::plan
