#pragma once

#include <vector>

#include "graph/context.hpp"
#include "graph/pixel_rules.hpp"

namespace millrace::stages {

enum class Extreme { least, largest };

/// `radius`, `shape` and `edge`.
std::vector<graph::Parameter> morphology_parameters();

/// The input's extremes over the shape that those parameters give, one after another.
graph::Image add_extremes(graph::Context& context, const std::vector<Extreme>& extremes);

/// The Definition::build of a stage whose result is add_extremes().
graph::Build extremes_builder(std::vector<Extreme> extremes);

}  // namespace millrace::stages
