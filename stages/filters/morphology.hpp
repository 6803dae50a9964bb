#pragma once

#include <initializer_list>
#include <vector>

#include "stage/context.hpp"

namespace millrace::stages::local {

enum class Extreme { least, largest };

/// `radius`, `shape` and `edge`.
std::vector<stage::Parameter> morphology_parameters();

/// The input's extremes over the shape that those parameters give, one after another.
stage::Image add_extremes(stage::Context& context, std::initializer_list<Extreme> extremes);

}  // namespace millrace::stages::local
