#pragma once

#include <string_view>
#include <vector>

#include "plan/plan.hpp"

namespace millrace::plan {

/// The largest square chunk, cut to the image, that one limit allows on its own.
struct Ceiling {
  std::string_view limit;
  Size chunk;  ///< Empty if only a chunk that is no square fits.
};

/// One for each limit, the lowest first.
std::vector<Ceiling> ceilings(const PlannedPass& planned, const std::vector<Store>& stores,
                              const Limits& limits);

}  // namespace millrace::plan
