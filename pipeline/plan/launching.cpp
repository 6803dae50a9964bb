#include "plan/launching.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"

namespace millrace::plan {
namespace {

using graph::ScratchIn;

/// About what a GPU can keep in the registers of one work-item.
constexpr std::int64_t register_bytes = 256;
/// In smaller work-groups, a GPU has too few work-items to hide its latency.
constexpr std::int64_t busy_group_items = 128;
constexpr std::int64_t most_items_in_a_gpu_unit = 2048;

std::int64_t room_bytes(ScratchIn where, const Limits& limits) {
  if (where == ScratchIn::private_memory) {
    return limits.style.is_for_cpu() ? 256 * kib : 16 * kib;
  }
  // A driver takes a little of local memory for itself.
  return where == ScratchIn::local_memory ? limits.local_bytes - 256 : limits.max_alloc_bytes;
}

bool scratch_fits(ScratchIn where, std::int64_t bytes, const Limits& limits) {
  // Beyond the registers, a GPU's driver backs every work-item that could be in flight with device
  // memory that no ledger sees.
  const bool spills_much =
      where == ScratchIn::private_memory && !limits.style.is_for_cpu() && bytes > register_bytes &&
      bytes * limits.compute_units * most_items_in_a_gpu_unit > limits.device_bytes / 4;
  return where == ScratchIn::global_memory || (bytes <= room_bytes(where, limits) && !spills_much);
}

std::pair<ScratchIn, const char*> best_memory(std::int64_t bytes, const Limits& limits) {
  if (limits.style.is_for_cpu()) {
    return scratch_fits(ScratchIn::private_memory, bytes, limits)
               ? std::pair(ScratchIn::private_memory, "it fits a thread's stack")
               : std::pair(ScratchIn::global_memory, "it is too large for a thread's stack");
  }
  if (bytes <= register_bytes) {
    return {ScratchIn::private_memory, "it fits the registers"};
  }
  if (bytes * busy_group_items <= room_bytes(ScratchIn::local_memory, limits)) {
    return {ScratchIn::local_memory,
            "it is too large for the registers, and local memory holds it for 128 work-items"};
  }
  return {ScratchIn::global_memory,
          "local memory would hold it for too few work-items to keep the device busy"};
}

Size group_within(Size group, std::int64_t items) {
  if (group.area() <= items) {
    return group;
  }
  items = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(items, 1))));
  const std::int64_t width = std::min(group.width, items);
  return {width, items / width};
}

/// With more operations for each pixel, a CPU's usual work-item would overrun the time of a launch.
constexpr double heavy_operations_per_px = 20'000;
constexpr std::int64_t groups_for_each_unit = 32;
constexpr std::int64_t arena_items_for_each_gpu_unit = 512;
/// On a GPU, counters are copied up to this size, so that fewer work-groups contend for each.
constexpr std::int64_t wanted_gpu_counter_bytes = 2 * mib;
constexpr std::int64_t most_counter_copies_bytes = 64 * mib;

/// Whether a launch may exceed its time limit. All but huge chunks get the same answer, so that
/// images of many sizes share a program.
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

ScratchPlace place_scratch(const graph::Node& node, Size group, const Limits& limits) {
  const graph::Routine& routine = *node.routine();
  const std::int64_t bytes = routine.scratch_floats * std::int64_t{sizeof(float)};
  auto [where, reason] = best_memory(bytes, limits);
  if (routine.scratch_in) {
    where = *routine.scratch_in;
    reason = "the stage asks for that";
    if (where != ScratchIn::global_memory && bytes > room_bytes(where, limits)) {
      fail(ErrorKind::job,
           "{}: scratch of {} does not fit the {} of {} memory that this device gives; leave "
           "scratch_in out",
           node.label, format_bytes(bytes), format_bytes(room_bytes(where, limits)),
           name_of(where));
    }
  } else if (limits.scratch_in && scratch_fits(*limits.scratch_in, bytes, limits)) {
    where = *limits.scratch_in;
    reason = "the job or its tuning asks for that";
  }

  ScratchPlace place{where, reason, {}, bytes, group};
  for (const ScratchIn other :
       {ScratchIn::private_memory, ScratchIn::local_memory, ScratchIn::global_memory}) {
    if (other != where && !routine.scratch_in && scratch_fits(other, bytes, limits)) {
      place.others.push_back(other);
    }
  }
  if (where == ScratchIn::local_memory) {
    place.group = group_within(group, room_bytes(where, limits) / bytes);
  } else if (where == ScratchIn::global_memory) {
    place.group = group_within(group, limits.workspace_bytes() / bytes);
  }
  return place;
}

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
