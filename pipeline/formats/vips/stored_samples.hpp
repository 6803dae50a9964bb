#pragma once

#include <memory>
#include <optional>

#include "formats/dataset.hpp"
#include "formats/vips/loaded_image.hpp"

// libvips expands palettes, and brings samples of unusual depths to 8 or 16 bits, each format in
// its own way. This turns what it gives into what the image's kind asks for.
namespace millrace::formats::vips {

/// Empty if the samples use the whole range of their type.
std::optional<Depth> depth_of(const InspectedFile& inspected, VipsImage* image);

/// `loaded` gives the pixels as libvips does. The result has a picture's stretched shades or a
/// measurement's stored values, and a palette's indices if they are wanted.
std::unique_ptr<BlockSource> with_samples_for(ImageKind kind, std::unique_ptr<BlockSource> loaded,
                                              const InspectedFile& inspected,
                                              const std::optional<Depth>& depth);

}  // namespace millrace::formats::vips
