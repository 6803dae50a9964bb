#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

graph::Parameter sigma_parameter();

/// Blurs the stage's input as its `sigma`, `edge` and any `sigma_z` say, following the rules for
/// nodata and alpha.
graph::NodeId add_gaussian_blur(graph::Context& context);

}  // namespace millrace::stages
