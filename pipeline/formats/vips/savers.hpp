#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "formats/adapters.hpp"
#include "formats/dataset.hpp"
#include "storage/location.hpp"

namespace millrace::formats::vips {

/// A format that libvips writes, and what it can hold. libvips itself drops what does not fit.
struct Saver {
  /// The output key that a format takes.
  enum class Setting { none, quality, compression_level };

  std::string_view name;
  std::string_view media_type;
  std::array<std::string_view, 3> extensions;
  /// The name of libvips' saver. It is empty for PNG, which png/ writes.
  const char* operation = "";
  const char* options = "";  ///< The saver's fixed options, in libvips' notation.
  Setting setting = Setting::none;
  std::int64_t max_side_px = 0;
  bool holds_grey = true;
  bool stores_grey_as_rgb = false;
  bool holds_rgb = true;
  bool holds_cmyk = false;
  bool holds_alpha = false;
  bool holds_16_bits = false;
  bool holds_palette = false;  ///< The format holds a palette of up to 256 colours.
  bool holds_profile = true;
  /// The format holds EXIF and XMP, and with them resolution and orientation. Without `embed`, this
  /// also depends on the installed libvips.
  bool holds_exif_and_xmp = true;
  /// Adds the metadata in place of libvips, if this is not null. See embedding.hpp.
  std::string (*embed)(std::string_view start, const ImageInfo& info) = nullptr;
  /// The memory that the codec holds for each pixel of the whole image, or 0 if it streams.
  std::int64_t held_bytes_per_px = 0;
  /// The rows that the codec gathers before it encodes them.
  std::int64_t held_rows = 0;
  std::int64_t fixed_bytes = 0;
};

/// The highest `compression_level` of a PNG.
constexpr int highest_level = 9;

const Saver& saver_named(std::string_view name);

/// Whether libvips writes this image. Millrace writes PNG, and JPEG that is not CMYK, itself.
bool is_saved_by_libvips(const Saver& saver, const ImageInfo& info);

/// Throws ErrorKind::job if the file would lose any of the pixels or ignore a key of `format`, or
/// if the installed libvips cannot write it.
void check_fit(const Saver& saver, const std::filesystem::path& path, const ImageInfo& info,
               const OutputFormat& format);

/// Names the image's metadata that the format cannot hold, such as "georeferencing" or "IPTC".
std::vector<std::string> unwritten_metadata(const Saver& saver, const ImageInfo& info);

/// All options of the saver's operation, in libvips' own notation.
std::string saver_options(const Saver& saver, const OutputFormat& format);

/// Most formats cannot say that samples are indices, that alpha is associated, or that white is
/// less than the largest value. Such pixels are converted as they are written, so that they look
/// the same.
struct Conversion {
  ImageInfo written;       ///< The image as the file holds it.
  PixelFunction function;  ///< This is empty if the pixels are written unchanged.
  Revision revision = Revision::first;
};

Conversion conversion_for(const Saver& saver, const ImageInfo& info);

BlockLayout sink_layout(const Saver& saver, const std::filesystem::path& path,
                        const ImageInfo& info, const OutputFormat& format);

std::unique_ptr<DatasetWriter> create_sink(const Saver& saver, const storage::Location& output,
                                           const ImageInfo& info, const OutputFormat& format);

}  // namespace millrace::formats::vips
