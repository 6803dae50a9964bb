#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "plan/work.hpp"

namespace millrace::plan {

/// How the chunks of a pass meet the blocks of a store.
struct BlockUse {
  Size span;                    ///< The most columns and rows of blocks that one chunk touches.
  std::int64_t carry_rows = 0;  ///< The most of those rows that the chunk below touches too.
  bool is_scattered = false;    ///< As in IoAllocation.
};

/// The most that any chunk of one size needs.
struct Bounds {
  Size chunk;
  std::vector<Size> computed;  ///< As in Regions, but rounded up to whole strips.
  std::vector<Size> held;
  std::map<StoreId, BlockUse> stores;
};

enum class Thoroughness {
  sample,  ///< Looks at a few chunks, and so may be a little low.
  exact,
};

/// Where each axis of a region depends on one axis of the chunk alone, this looks only at as many
/// chunks as the longer side has.
Bounds survey(const Pass& pass, const std::vector<Store>& stores, Size chunk,
              Thoroughness thoroughness);

}  // namespace millrace::plan
