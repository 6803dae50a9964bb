#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

/// Resamples the whole image to `size`. Each result is the commonest of the valid samples whose
/// centres it covers, and of equally common ones the smallest. The caller puts right the result's
/// size and georeferencing.
graph::Image add_mode_resampled(graph::Context& context, const graph::Image& image, Size size);

}  // namespace millrace::stages
