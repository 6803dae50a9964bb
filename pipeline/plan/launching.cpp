#include "plan/launching.hpp"

#include <algorithm>

namespace millrace::plan {
namespace {

/// With more work than this in a pixel, a CPU's usual item is too much for the smallest slice.
constexpr double heavy_operations_per_px = 20'000;
constexpr std::int64_t groups_for_each_unit = 32;
constexpr std::int64_t arena_items_for_each_gpu_unit = 512;
/// Fewer work-groups then wait for one counter.
constexpr std::int64_t wanted_gpu_counter_bytes = 2 * mib;
constexpr std::int64_t most_counter_copies_bytes = 64 * mib;

/// All but a huge chunk get the same answer, so that images of many sizes share a program.
bool may_take_long(double pixel_s, std::int64_t pixels, const Limits& limits) {
  const std::int64_t usual_px = 32 * limits.speed.parallel_px;
  return 1000 * pixel_s * static_cast<double>(std::max(8 * usual_px, 2 * pixels)) >
         limits.max_launch_ms;
}

void size_arena(Launching& launching, std::int64_t pixels, const Limits& limits) {
  const std::int64_t group_items = launching.group.area();
  const std::int64_t group_bytes = launching.scratch->item_bytes * group_items;
  const std::int64_t busy_items =
      limits.compute_units * (limits.style.is_for_cpu() ? 2 : arena_items_for_each_gpu_unit);
  const std::int64_t wanted = divide_up(std::min(busy_items, pixels), group_items);
  launching.most_groups =
      std::clamp<std::int64_t>(limits.workspace_bytes() / group_bytes, 1, wanted);
  launching.arena_bytes = launching.most_groups * group_bytes;
}

/// On a CPU each work-group has a copy to itself, and needs no atomics.
void size_counters(Launching& launching, std::int64_t bytes, const Limits& limits) {
  const bool is_cpu = limits.style.is_for_cpu();
  const std::int64_t room_bytes = std::min(
      limits.workspace_bytes(), is_cpu ? most_counter_copies_bytes : wanted_gpu_counter_bytes);
  launching.counter_copies = std::clamp<std::int64_t>(room_bytes / bytes, 1, limits.compute_units);
  launching.counter_bytes = launching.counter_copies * bytes;
  if (is_cpu) {
    launching.most_groups = std::min(launching.most_groups, launching.counter_copies);
  }
}

}  // namespace

Launching launching_of(const Graph& graph, const Kernel& kernel, std::int64_t pixels,
                       const Limits& limits) {
  const graph::Routine* routine = kernel.routine(graph);
  const double pixel_s = kernel.operations_per_px / limits.speed.operations_per_s;
  Launching launching{.item = limits.style.item,
                      .group = limits.group,
                      .is_sliced = routine != nullptr || may_take_long(pixel_s, pixels, limits),
                      .most_groups = groups_for_each_unit * limits.compute_units};
  const bool is_users = routine != nullptr && routine->users_code;
  if (launching.is_sliced && (is_users || kernel.operations_per_px > heavy_operations_per_px)) {
    launching.item = {limits.style.lanes, 1};
  }
  const auto item_px = kernel.strip_px(graph) == 0
                           ? static_cast<double>(launching.item.area())
                           : static_cast<double>(launching.item.width) * kernel.strip_px(graph) /
                                 graph[kernel.root].bands;
  launching.item_s = is_users ? 0 : pixel_s * item_px;
  if (routine == nullptr) {
    return launching;
  }

  if (limits.style.is_for_cpu()) {
    launching.group = {1, 1};
  }
  if (routine->scratch_floats > 0) {
    launching.scratch = place_scratch(graph[kernel.root], launching.group, limits);
    launching.group = launching.scratch->group;
    if (launching.scratch->where == graph::ScratchIn::global_memory) {
      size_arena(launching, pixels, limits);
    }
  }
  if (routine->counters.count() > 0) {
    size_counters(launching, routine->counters.bytes(), limits);
  }
  return launching;
}

}  // namespace millrace::plan
