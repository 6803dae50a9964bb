#include "plan/scratch.hpp"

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

}  // namespace millrace::plan
