#pragma once

#include "stage/context.hpp"

namespace millrace::stages {

/// Resamples the whole image to `size`. Each result is the commonest of the valid samples whose
/// centres it covers, and of equally common ones the smallest. The caller puts right the result's
/// size and georeferencing.
stage::Image add_mode_resampled(stage::Context& context, const stage::Image& image, Size size);

}  // namespace millrace::stages
