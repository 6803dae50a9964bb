#pragma once

#include <functional>

#include "graph/context.hpp"

namespace millrace::stages {

/// A row's steps on the ground, as Ground::steps_at gives them. Several threads call it at once.
using GroundSteps = std::function<Affine(std::int64_t row)>;

/// Calls a function of kernels/terrain.cl on the heights, and describes the result as float32.
graph::Image add_relief(graph::Context& context, GroundSteps steps, graph::Call call);

}  // namespace millrace::stages
