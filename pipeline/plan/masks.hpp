#pragma once

#include <optional>

#include "graph/context.hpp"
#include "plan/work.hpp"

// An input's mask is a store of its own, which makes nodata of the pixels that it hides.
namespace millrace::plan {

/// `image` is a read. The result is what stages see.
graph::Image add_mask(Graph& graph, const graph::Image& image, StoreId mask);

struct MovedUnderMask {
  NodeId samples = 0;  ///< As they are stored, also where the mask hides them.
  NodeId mask = 0;
};

/// If `node` only moves a masked input, adds the same move of its samples and of its mask.
std::optional<MovedUnderMask> move_under_mask(Graph& graph, NodeId node);

}  // namespace millrace::plan
