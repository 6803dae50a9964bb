#pragma once

#include <functional>

#include "stage/context.hpp"

namespace millrace::stages {

/// A row's steps on the ground, as Ground::steps_at gives them. Several threads call it at once.
using GroundSteps = std::function<Affine(std::int64_t row)>;

/// Calls a function of kernels/terrain.cl on the heights, and describes the result as float32.
stage::Image add_relief(stage::Context& context, GroundSteps steps, stage::Call call);

/// Warns if the heights have a scale that the job neither applies nor declines.
void warn_of_scaled_heights(stage::Context& context);

}  // namespace millrace::stages
