#pragma once

#include <vector>

#include "graph/context.hpp"
#include "graph/pixel_rules.hpp"

namespace millrace::stages {

enum class Extreme { least, largest };

/// Declares `radius`, `shape`, `edge` and `radius_z`.
std::vector<graph::Parameter> morphology_parameters();

/// Erodes or dilates the input once for each of `extremes`, with the shape that the stage's
/// arguments give.
graph::Image add_extremes(graph::Context& context, const std::vector<Extreme>& extremes);

/// The Definition::build of a stage whose result is add_extremes().
graph::Build extremes_builder(std::vector<Extreme> extremes);

}  // namespace millrace::stages
