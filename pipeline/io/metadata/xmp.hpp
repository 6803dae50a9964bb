#pragma once

#include <string>

#include "core/image_info.hpp"

namespace millrace::io {

/// The image's XMP, with what it says of orientation, size and resolution put right, and every
/// other byte as it was.
std::string current_xmp(const ImageInfo& info);

}  // namespace millrace::io
