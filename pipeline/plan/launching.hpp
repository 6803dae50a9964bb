#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "plan/fusion.hpp"
#include "plan/limits.hpp"

namespace millrace::plan {

/// Where a routine keeps its scratch. The choice changes no pixel.
struct ScratchPlace {
  graph::ScratchIn where = graph::ScratchIn::private_memory;
  std::string reason;
  /// The other memories that fit, unless the stage has chosen one.
  std::vector<graph::ScratchIn> others;
  std::int64_t item_bytes = 0;
  Size group;  ///< A work-group small enough for its scratch to fit.
};

/// `node` is a routine with scratch. Throws ErrorKind::job if it asks for a memory that is too
/// small.
ScratchPlace place_scratch(const graph::Node& node, Size group, const Limits& limits);

/// How one kernel is launched. These choices change no pixel.
struct Launching {
  Size item;  ///< The pixels of one work-item.
  Size group;
  /// The kernel is launched in slices of any size: see kernels/turns.cl. The remaining members
  /// apply only to such a kernel.
  bool is_sliced = false;
  double item_s = 0;  ///< The estimated device time for each work-item, or 0 if it is unknown.
  std::int64_t most_groups = 1;  ///< The most work-groups of one launch.
  std::optional<ScratchPlace> scratch;
  std::int64_t arena_bytes = 0;  ///< Scratch in global memory, for all those groups.
  std::int64_t counter_copies = 0;
  std::int64_t counter_bytes = 0;  ///< The size of all copies of the counters.
};

/// Decides how to launch a kernel whose largest launch covers `pixels`.
Launching launching_of(const Graph& graph, const Kernel& kernel, std::int64_t pixels,
                       const Limits& limits);

}  // namespace millrace::plan
