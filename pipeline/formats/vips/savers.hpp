#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "core/output_format.hpp"

namespace millrace::formats::vips {

/// A format that libvips writes, and what it can hold. libvips itself drops what does not fit.
struct Saver {
  /// The output key that a format takes.
  enum class Setting { none, quality, compression_level };

  std::string_view name;
  std::string_view media_type;
  std::array<std::string_view, 3> extensions;
  const char* operation = "";  ///< Empty for PNG, which io/png/sink writes.
  const char* options = "";    ///< In libvips' own notation.
  Setting setting = Setting::none;
  std::int64_t max_side_px = 0;
  bool holds_grey = true;
  bool stores_grey_as_rgb = false;
  bool holds_rgb = true;
  bool holds_cmyk = false;
  bool holds_alpha = false;
  bool holds_16_bits = false;
  bool holds_palette = false;  ///< Of up to 256 colours.
  bool holds_profile = true;
  /// And with them resolution and orientation. Without `embed`, that also depends on libvips.
  bool holds_exif_and_xmp = true;
  /// If it is not null, libvips writes no metadata, and this does: see embedding.hpp.
  std::string (*embed)(std::string_view start, const ImageInfo& info) = nullptr;
  /// What the codec holds for each pixel of the whole image; 0 if it streams.
  std::int64_t held_bytes_per_px = 0;
  /// The rows that it gathers before it encodes them.
  std::int64_t held_rows = 0;
  std::int64_t fixed_bytes = 0;
};

/// Of `compression_level`.
constexpr int highest_level = 9;

const Saver& saver_named(std::string_view name);

/// Whether libvips writes this image. Millrace writes PNG, and JPEG that is not CMYK, itself.
bool is_saved_by_libvips(const Saver& saver, const ImageInfo& info);

/// Throws ErrorKind::job if the file would lose any of the pixels or ignore a key of `format`, or
/// if the installed libvips cannot write it.
void check_fit(const Saver& saver, const std::filesystem::path& path, const ImageInfo& info,
               const OutputFormat& format);

/// The names of what the image has and the format cannot hold: "georeferencing", "IPTC".
std::vector<std::string> unwritten_metadata(const Saver& saver, const ImageInfo& info);

/// All options of the saver's operation, in libvips' own notation.
std::string saver_options(const Saver& saver, const OutputFormat& format);

}  // namespace millrace::formats::vips
