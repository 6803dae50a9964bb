#pragma once

#include <vector>

#include "stage/clear_pixels.hpp"
#include "stage/context.hpp"

namespace millrace::stages::local {

enum class Extreme { least, largest };

/// `radius`, `shape` and `edge`.
std::vector<stage::Parameter> morphology_parameters();

/// The input's extremes over the shape that those parameters give, one after another.
stage::Image add_extremes(stage::Context& context, const std::vector<Extreme>& extremes);

/// The Definition::build of a stage whose result is add_extremes().
stage::Build extremes_builder(std::vector<Extreme> extremes);

}  // namespace millrace::stages::local
