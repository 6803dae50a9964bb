#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/scratch.hpp"

namespace millrace::plan {

/// How one kernel is launched. No pixel depends on it.
struct Launching {
  Size item;  ///< In pixels.
  Size group;
  /// Its work-groups take turns at the chunk, so that it can be cut into slices of any size: see
  /// kernels/turns.cl. The rest of the members are for such a kernel.
  bool is_sliced = false;
  double item_s = 0;  ///< An estimate of the whole device's time for an item; 0 if there is none.
  std::int64_t most_groups = 1;  ///< Of one launch.
  std::optional<ScratchPlace> scratch;
  std::int64_t arena_bytes = 0;  ///< Scratch in global memory, for all those groups.
  std::int64_t counter_copies = 0;
  std::int64_t counter_bytes = 0;  ///< Of all the copies.
};

/// For a kernel whose largest launch has `pixels`.
Launching launching_of(const Graph& graph, const Kernel& kernel, std::int64_t pixels,
                       const Limits& limits);

}  // namespace millrace::plan
