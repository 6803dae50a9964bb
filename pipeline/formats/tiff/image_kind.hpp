#pragma once

#include <optional>

#include "core/image_info.hpp"

// Between an image's kind and what a TIFF says that implies it.
namespace millrace::formats::tiff {

/// `info` has the file's metadata and palette. `otherwise` is what the file's tags, description and
/// sidecars imply.
ImageKind implied_kind(const ImageInfo& info, ImageKind otherwise);

/// The image's metadata, with GDAL's LAYER_TYPE item where a reader would otherwise take class
/// codes for quantities, quantities for class codes, or either for a picture's shades. An item of
/// Millrace's own states the significant bits of a measurement.
Metadata metadata_stating_kind(const ImageInfo& info);

/// Removes that item, and returns its value. 0 if there is none.
int take_significant_bits(Metadata& metadata);

/// The bits that an integer image's white implies, if they are fewer than its type's.
std::optional<int> significant_bits_of(const ImageInfo& info);

}  // namespace millrace::formats::tiff
