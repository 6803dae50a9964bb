#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "plan/work.hpp"

namespace millrace::plan {

/// The regions that one chunk needs.
struct Regions {
  /// The rectangle that is computed of each node, inside the node's image.
  std::vector<Rect> computed;
  std::vector<Rect> held;  ///< Each node's rectangle, with what windows see beyond its image.
  std::map<StoreId, Rect> stores;  ///< The pixels that are read or written of each store.
};

/// Infers each node's region by following `chunk` from the pass's writes back to its reads.
Regions infer_bounds(const Pass& pass, const Rect& chunk);

/// How the part of each store that is read moves as the chunk does.
std::map<StoreId, graph::Order> order_of_reads(const Pass& pass);

/// How the chunks of a pass overlap the blocks of a store.
struct BlockUse {
  Size span;                    ///< The most columns and rows of blocks that one chunk touches.
  std::int64_t carry_rows = 0;  ///< The most of those rows that the chunk below touches too.
  bool is_scattered = false;    ///< Chunks read the store out of order.
};

/// The largest regions that any chunk of one size needs.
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

/// Returns the largest regions over the chunks of one size. Where each axis of a region depends on
/// only one axis of the chunk, visiting as many chunks as the longer side has is exact.
Bounds largest_bounds(const Pass& pass, const std::vector<Store>& stores, Size chunk,
                      Thoroughness thoroughness);

}  // namespace millrace::plan
