#pragma once

#include <map>
#include <vector>

#include "plan/work.hpp"

namespace millrace::plan {

/// What one chunk needs.
struct Regions {
  std::vector<Rect> computed;      ///< Of each node. It lies inside the node's image.
  std::vector<Rect> held;          ///< The same, with what windows see beyond the image.
  std::map<StoreId, Rect> stores;  ///< The pixels that are read or written.
};

/// Follows `chunk` from the pass's writes back to its reads.
Regions infer_bounds(const Pass& pass, const Rect& chunk);

/// How the part of each store that is read moves as the chunk does.
std::map<StoreId, graph::Order> order_of_reads(const Pass& pass);

}  // namespace millrace::plan
