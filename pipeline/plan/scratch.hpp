#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/limits.hpp"
#include "stage/graph.hpp"

namespace millrace::plan {

/// Where a routine keeps its scratch. No pixel depends on it.
struct ScratchPlace {
  stage::ScratchIn where = stage::ScratchIn::private_memory;
  std::string reason;
  std::vector<stage::ScratchIn> others;  ///< Those that fit too, unless the stage has chosen.
  std::int64_t item_bytes = 0;
  Size group;  ///< The work-group that leaves room for it.
};

/// `node` is a routine with scratch. Throws ErrorKind::job if it asks for a memory that is too
/// small.
ScratchPlace place_scratch(const stage::Node& node, Size group, const Limits& limits);

}  // namespace millrace::plan
