#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"

// libvips rewrites the EXIF that it is given, and invents a resolution and EXIF if it is given
// none. So the common formats are saved without metadata, which these functions then add. Each
// embed function takes the first bytes that a saver writes, and returns the bytes to write in their
// place.
namespace millrace::formats::vips {

std::string embed_in_jpeg(std::string_view start, const ImageInfo& info);
/// libvips writes a WebP in one piece, so `start` is the whole file.
std::string embed_in_webp(std::string_view start, const ImageInfo& info);

/// The content of IHDR, for rows that hold the pixels as they are.
std::string png_plain_header(const ImageInfo& info);
/// The signature and all the chunks of a PNG that come before its pixels.
std::string png_start(const ImageInfo& info);
std::string png_chunk(std::string_view type, std::string_view content);

/// Names the metadata that is too long for a JPEG, such as "EXIF of 70 KiB".
std::vector<std::string> too_long_for_jpeg(const ImageInfo& info);

/// The bytes before the TIFF header of an EXIF block in a JPEG, and often in other formats.
constexpr std::string_view exif_signature{"Exif\0\0", 6};

}  // namespace millrace::formats::vips
