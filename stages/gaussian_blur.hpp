#pragma once

#include "stage/context.hpp"

namespace millrace::stages {

stage::Parameter sigma_parameter();

/// Blurs the context's input by its `sigma` and `edge`, under the pixel rules.
stage::NodeId add_gaussian_blur(stage::Context& context);

}  // namespace millrace::stages
