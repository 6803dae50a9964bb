#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"

// libvips rewrites the EXIF that it is given, and invents a resolution and EXIF where it is given
// none. So it saves the common formats bare, and these put the metadata in. Each takes the first
// bytes that a saver writes, and gives what to write in their place.
namespace millrace::formats::vips {

std::string embed_in_jpeg(std::string_view start, const ImageInfo& info);
/// `start` is the whole file.
std::string embed_in_webp(std::string_view start, const ImageInfo& info);

/// The content of IHDR, for rows that hold the pixels as they are.
std::string png_plain_header(const ImageInfo& info);
/// All of a PNG that comes before its pixels.
std::string png_start(const ImageInfo& info);
std::string png_chunk(std::string_view type, std::string_view content);

/// What a JPEG cannot hold for its length: "EXIF of 70 KiB".
std::vector<std::string> too_long_for_jpeg(const ImageInfo& info);

/// What comes before the TIFF header of EXIF in a JPEG, and often elsewhere.
constexpr std::string_view exif_signature{"Exif\0\0", 6};

}  // namespace millrace::formats::vips
