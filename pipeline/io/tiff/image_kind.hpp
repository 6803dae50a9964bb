#pragma once

#include "core/image_info.hpp"

// Between an image's kind and what a TIFF says that implies it.
namespace millrace::io::tiff {

/// `info` has the file's metadata and palette. `is_scientific` says that the file has one of GDAL's
/// tags, or a description in the manner of OME, ImageJ, tifffile or a microscope.
ImageKind implied_kind(const ImageInfo& info, bool is_scientific);

/// The image's metadata, with GDAL's LAYER_TYPE item where a reader would otherwise take class
/// codes for quantities, quantities for class codes, or either for a palette's colours.
Metadata metadata_stating_kind(const ImageInfo& info);

}  // namespace millrace::io::tiff
