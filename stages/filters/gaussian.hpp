#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

graph::Parameter sigma_parameter();

/// Blurs the context's input by its `sigma` and `edge`, under the pixel rules.
graph::NodeId add_gaussian_blur(graph::Context& context);

}  // namespace millrace::stages
