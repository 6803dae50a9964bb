#pragma once

#include "stage/context.hpp"

namespace millrace::stages {

struct TargetSize {
  Size resized;
  Rect kept;  ///< All of it, but for `fit: cover`.
};

/// What the arguments of a resize ask for.
TargetSize target_size(const stage::Context& context);

}  // namespace millrace::stages
