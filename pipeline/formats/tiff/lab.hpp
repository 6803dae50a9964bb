#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "formats/tiff/description.hpp"

namespace millrace::formats::tiff {

/// Converts CIE Lab, whose white is D50, to sRGB of the same sample type. Lightness alone gives
/// grey, and further bands stay as they are.
std::unique_ptr<BlockSource> with_lab_as_srgb(std::unique_ptr<BlockSource> stored,
                                              const Description& description);

}  // namespace millrace::formats::tiff
