#pragma once

#include <functional>

#include "stage/context.hpp"

namespace millrace::stages {

/// A row's steps on the ground, as Ground::steps_at gives them. Several threads call it at once.
using GroundSteps = std::function<Affine(std::int64_t row)>;

/// Calls a function of kernels/terrain.cl on the heights, and describes the result as float32.
stage::Image add_relief(stage::Context& context, GroundSteps steps, stage::Call call);

}  // namespace millrace::stages
