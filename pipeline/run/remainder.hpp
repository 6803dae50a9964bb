#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "plan/plan.hpp"
#include "run/open_store.hpp"

namespace millrace::run {

/// What is left of a plan's work, after an earlier attempt or run, or beside other shards.
struct Remainder {
  Rect region;                           ///< Of the first pass.
  std::map<plan::StoreId, Rect> wanted;  ///< Of each store, by the passes that read it.
  std::int64_t pixels = 0;               ///< Of all passes, as progress counts them.
};

/// Asks backwards from the unfinished blocks of the outputs. `slices_of` gives what has yet to be
/// counted of the plan's nth measuring pass.
Remainder remainder_of(const plan::Plan& plan, const std::vector<OpenStore>& stores,
                       const std::function<std::map<int, Rect>(int nth, Size)>& slices_of);

}  // namespace millrace::run
