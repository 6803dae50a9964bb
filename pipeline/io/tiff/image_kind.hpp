#pragma once

#include "core/image_info.hpp"

// Between an image's kind and what a TIFF says that implies it.
namespace millrace::io::tiff {

/// `info` has the file's metadata and palette. `otherwise` is what the file's tags, description and
/// sidecars imply.
ImageKind implied_kind(const ImageInfo& info, ImageKind otherwise);

/// The image's metadata, with GDAL's LAYER_TYPE item where a reader would otherwise take class
/// codes for quantities, quantities for class codes, or either for a palette's colours.
Metadata metadata_stating_kind(const ImageInfo& info);

}  // namespace millrace::io::tiff
