#include "tune/space.hpp"

#include <algorithm>
#include <functional>
#include <vector>

namespace millrace::tune {
namespace {

/// Those that are allowed, once each, and without the one that is already in use.
template <typename Value>
std::vector<Value> rivals(const std::vector<Value>& values, const std::optional<Value>& in_use,
                          const std::function<bool(const Value&)>& allows) {
  std::vector<Value> kept;
  for (const Value& value : values) {
    if (value != in_use && allows(value) && std::ranges::count(kept, value) == 0) {
      kept.push_back(value);
    }
  }
  return kept;
}

std::vector<Size> work_items_for(const plan::DeviceInfo& device) {
  if (device.type == "cpu") {
    return {{128, 64}, {1024, 8}, {64, 128}, {256, 16}, {512, 32}};
  }
  return {{1, 2}, {1, 4}, {2, 1}, {1, 1}, {1, 8}, {2, 2}};
}

std::vector<Size> work_groups_for(const plan::DeviceInfo& device) {
  if (device.type == "cpu") {
    return {{1, 4}, {4, 1}};
  }
  return {{32, 8}, {128, 2}, {16, 16}, {32, 4}, {64, 4},  {256, 1}, {128, 1},
          {8, 16}, {8, 8},   {32, 16}, {64, 1}, {32, 32}, {4, 4}};
}

/// A side that reaches past a tile is whole tiles, so that the chunk also suits larger images.
std::vector<Size> chunks_around(Size chunk, const Grid& tiles) {
  const auto side_px = [](std::int64_t wanted, std::int64_t image, std::int64_t tile) {
    wanted = std::min(wanted, image);
    return wanted < tile ? wanted : round_up(wanted, tile);
  };
  std::vector<Size> chunks;
  for (const Size halves :
       {Size{4, 4}, {4, 2}, {2, 4}, {1, 1}, {1, 2}, {2, 1}, {8, 2}, {4, 1}, {8, 4}, {8, 8}}) {
    chunks.push_back(
        {side_px(divide_up(chunk.width * halves.width, 2), tiles.image.width, tiles.block.width),
         side_px(divide_up(chunk.height * halves.height, 2), tiles.image.height,
                 tiles.block.height)});
  }
  return chunks;
}

std::vector<graph::ScratchIn> other_scratch_places(const std::vector<plan::PlannedPass>& passes) {
  std::vector<graph::ScratchIn> places;
  for (const plan::PlannedPass& planned : passes) {
    for (const plan::Launching& launching : planned.schedule.launchings) {
      if (const auto& scratch = launching.scratch) {
        places.insert(places.end(), scratch->others.begin(), scratch->others.end());
      }
    }
  }
  return places;
}

}  // namespace

job::LaunchConfig shape_of(const plan::Plan& plan) {
  const plan::Limits& limits = plan.budgets.limits;
  const std::vector<plan::PlannedPass> passes = plan.passes();
  // A sample measures only once, so those passes take no part.
  const bool writes_once = std::ranges::count_if(passes, [](const plan::PlannedPass& planned) {
                             return !planned.pass.measures();
                           }) == 1;
  return {writes_once ? passes.back().schedule.walk.chunks.block : limits.chunk, limits.buffers,
          limits.group, limits.style.item, limits.scratch_in};
}

Space space_for(const plan::Plan& plan, const job::LaunchConfig& given, Size sample) {
  const plan::DeviceInfo& device = plan.devices.front();
  const std::vector<plan::PlannedPass> passes = plan.passes();
  const bool has_kernels = std::ranges::any_of(
      passes, [](const plan::PlannedPass& planned) { return !planned.program.kernels.empty(); });
  const Grid& tiles = plan.stores[passes.back().pass.writes.front().store].layout.grid;

  Space space{shape_of(plan)};
  const job::LaunchConfig& untuned = space.untuned;
  space.scratch_places =
      rivals<graph::ScratchIn>(other_scratch_places(passes), std::nullopt,
                               [&](graph::ScratchIn) { return !given.scratch_in; });
  space.work_items = rivals<Size>(work_items_for(device), untuned.work_item,
                                  [&](Size) { return has_kernels && !given.work_item; });
  space.work_groups = rivals<Size>(work_groups_for(device), untuned.work_group, [&](Size group) {
    return has_kernels && !given.work_group && group.area() <= device.max_work_group;
  });
  space.buffers = rivals<int>({3, 4, 2, 1}, untuned.buffers, [&](int) { return !given.buffers; });
  if (untuned.chunk && !given.chunk) {
    // With fewer chunks than this, a sample says little of how they overlap.
    constexpr std::int64_t least_chunks = 4;
    const auto shows_overlap = [&](Size chunk) {
      chunk = smaller(chunk, tiles.image);
      const bool fits =
          smaller(chunk, sample) == chunk && least_chunks * chunk.area() <= sample.area();
      return chunk != untuned.chunk && (fits || sample == tiles.image);
    };
    space.chunks = rivals<Size>(chunks_around(*untuned.chunk, tiles), untuned.chunk, shows_overlap);
  }
  return space;
}

}  // namespace millrace::tune
