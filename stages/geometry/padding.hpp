#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

/// What the border of the mode `zero` stands for.
struct ZeroBorder {
  bool is_missing = false;
  bool marks_missing = false;  ///< The stage decides so, and not the image's nodata value.
};

/// Adds a node that is the rectangle `padded` of an image and of what lies beyond its edges.
graph::NodeId add_padding(graph::Context& context, graph::NodeId node, const Rect& padded,
                          graph::Edge::Mode mode, ZeroBorder zero = {});

}  // namespace millrace::stages
