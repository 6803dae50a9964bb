#pragma once

#include "graph/context.hpp"
#include "stages/icc/conversion.hpp"

// What colour stages ask of their input. Each throws ErrorKind::job with the remedy.
namespace millrace::stages {

/// For a stage that reads values as sRGB: refuses CMYK, and replaces an input that has another
/// profile with its conversion to sRGB. Returns the input.
const graph::Image& use_srgb_values(graph::Context& context, IccConverter& converter);

/// Refuses Lab and HSV.
void require_rgb_space(const graph::Image& image);

/// The colour of the first bands. Three with no stated colour count as RGB, and other numbers of
/// such bands but one are refused.
Colour apparent_colour(const ImageInfo& info);

/// The image's space. Bands that were split off Lab or HSV are only grey.
graph::Space apparent_space(const graph::Image& image);

}  // namespace millrace::stages
