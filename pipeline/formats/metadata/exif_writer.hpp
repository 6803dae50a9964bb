#pragma once

#include <string>

#include "formats/metadata/exif.hpp"

namespace millrace::formats {

/// From its TIFF header on, in its own byte order. A maker's note stays where it was, since most
/// hold offsets from that header.
std::string serialise_exif(Exif exif);

}  // namespace millrace::formats
