#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "plan/limits.hpp"

namespace millrace::plan {

/// Where a routine keeps its scratch. No pixel depends on it.
struct ScratchPlace {
  graph::ScratchIn where = graph::ScratchIn::private_memory;
  std::string reason;
  std::vector<graph::ScratchIn> others;  ///< Those that fit too, unless the stage has chosen.
  std::int64_t item_bytes = 0;
  Size group;  ///< The work-group that leaves room for it.
};

/// `node` is a routine with scratch. Throws ErrorKind::job if it asks for a memory that is too
/// small.
ScratchPlace place_scratch(const graph::Node& node, Size group, const Limits& limits);

}  // namespace millrace::plan
