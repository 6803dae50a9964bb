#pragma once

#include "io/source.hpp"
#include "io/vips/loaded_image.hpp"

namespace millrace::io::vips {

/// The plane as it is stored, with all its metadata, and what one reader of it holds.
Header describe_plane(const InspectedFile& inspected, const LoadedImage& loaded);

}  // namespace millrace::io::vips
