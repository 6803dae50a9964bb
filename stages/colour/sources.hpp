#pragma once

#include "stage/context.hpp"

// What colour stages ask of their input. Each throws ErrorKind::job with the remedy.
namespace millrace::stages {

/// For a stage that reads values as sRGB: refuses CMYK, and warns of another profile.
void check_srgb_source(stage::Context& context);

/// Refuses Lab and HSV.
void require_rgb_space(const stage::Image& image);

/// The colour of the first bands. Three with no stated colour count as RGB, and other numbers of
/// such bands but one are refused.
Colour apparent_colour(const ImageInfo& info);

/// The image's space. Bands that were split off Lab or HSV are only grey.
stage::Space apparent_space(const stage::Image& image);

}  // namespace millrace::stages
