#pragma once

#include <string>

#include "graph/context.hpp"

// What the neighbourhood filters share.
namespace millrace::stages {

/// The required `radius` of a window, from 0.
graph::Parameter radius_parameter(int maximum_px, std::string help);
int radius_argument(const graph::Context& context);

/// Whether a sample may be nodata or infinite.
bool is_unruly(const graph::Image& image);

/// For results that are differences between samples: they keep their scale and unit, but have no
/// offset. Alpha is left as it is.
void forget_offsets(ImageInfo& info);

/// The kernel's `real sharpness`, for weights of exp(-(difference / width)^2) as powers of 2.
double sharpness_of(double width);

}  // namespace millrace::stages
