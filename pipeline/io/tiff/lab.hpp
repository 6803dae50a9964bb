#pragma once

#include <memory>

#include "io/source.hpp"
#include "io/tiff/description.hpp"

namespace millrace::io::tiff {

/// Converts CIE Lab, whose white is D50, to sRGB of the same sample type. Lightness alone gives
/// grey, and further bands stay as they are.
std::unique_ptr<Source> with_lab_as_srgb(std::unique_ptr<Source> stored,
                                         const Description& description);

}  // namespace millrace::io::tiff
