#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

struct TargetSize {
  Size resized;
  Rect kept;  ///< All of it, but for `fit: cover`.
};

/// What the arguments of a resize ask for.
TargetSize target_size(const graph::Context& context);

}  // namespace millrace::stages
