#pragma once

#include <string>

#include "graph/context.hpp"

// Helpers that the neighbourhood filters share.
namespace millrace::stages {

/// Declares the required `radius` of a window, which may be 0.
graph::Parameter radius_parameter(int maximum_px, std::string help);
int radius_argument(const graph::Context& context);

/// Whether a sample may be nodata or infinite, which needs a slower kernel.
bool may_be_non_finite(const graph::Image& image);

/// Clears the offset of every band but alpha, for results that are differences between samples.
/// Such results keep their scale and unit.
void forget_offsets(ImageInfo& info);

/// Returns the factor s for which exp(-(difference / width)^2) equals 2^-((s * difference)^2).
double sharpness_of(double width);

}  // namespace millrace::stages
