#pragma once

#include <optional>

#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {

/// What a JPEG stream of three components says of itself.
struct JpegColours {
  bool is_ycbcr = false;  ///< Else it is RGB.
  Size subsampling{1, 1};
};

/// From the directory's first tile or strip. Empty if that stream leaves its colours to the TIFF's
/// tags, or cannot be parsed.
std::optional<JpegColours> stated_jpeg_colours(const Storage& storage);

}  // namespace millrace::formats::tiff
