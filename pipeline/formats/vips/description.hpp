#pragma once

#include <string_view>

#include "formats/dataset.hpp"
#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {

/// The plane as libvips gives it, with all its metadata, and what one reader of it holds.
Header describe_plane(const InspectedFile& inspected, VipsImage* image);

/// Reads the orientation and all else from an EXIF block, which may be empty, and from the XMP that
/// `header` already has. Notes what the files beside this one say.
void read_exif_and_sidecars(const storage::File& file, std::string_view exif, Header& header);

}  // namespace millrace::formats::vips
