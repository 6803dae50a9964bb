#pragma once

#include <tiff.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "core/sample_type.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats::tiff {

/// What decoded samples stand for, and so how they must be converted to match their ImageInfo.
/// `wide_ids` are 64-bit integers, which pass for float64 until they are narrowed to 32 bits.
enum class ColourModel { plain, min_is_white, palette, ycbcr, lab, wide_ids };

/// The format of a directory's samples as they leave the codec.
struct PixelFormat {
  /// The image without metadata, and with the narrowest type that holds the samples.
  ImageInfo info;
  int bits = 8;
  ColourModel model = ColourModel::plain;
  std::uint16_t compression = COMPRESSION_NONE;
  bool is_planar = false;      ///< Each band has tiles or strips of its own.
  bool is_ycbcr_jpeg = false;  ///< The tags say YCbCr, which libtiff's JPEG codec converts to RGB.
  bool stretches_few_bits = true;
  /// Lab's a and b are signed (CIELab), and not offset by 128 (ICCLab).
  bool has_signed_chroma = true;
  std::vector<std::array<std::uint16_t, 3>> palette;              ///< One colour for every index.
  std::array<float, 3> luma_weights{0.299F, 0.587F, 0.114F};      ///< The YCbCrCoefficients tag.
  std::array<float, 6> ycbcr_ranges{0, 255, 128, 255, 128, 255};  ///< The ReferenceBlackWhite tag.
};

/// Reads a tag that the pixels cannot be decoded without. The file is refused unless the tag is
/// absent, or holds one integer from `lowest` to `highest`, which may be repeated for each of
/// `bands`.
std::int64_t essential_value(const Ifd& tags, std::uint16_t tag, std::int64_t if_absent,
                             std::int64_t lowest = 0, std::int64_t highest = UINT32_MAX,
                             std::optional<int> bands = {});

/// Reads a tag that holds one 16-bit integer. Like libtiff, it takes a malformed tag for absent.
std::uint16_t optional_value(const Ifd& tags, std::uint16_t tag, std::uint16_t if_absent);

/// Throws ErrorKind::file for any format that could be misread.
PixelFormat read_pixel_format(const Ifd& tags);

/// Refuses a valid file that has a `feature` which Millrace cannot read. The message suggests
/// `command` to convert it.
[[noreturn]] void refuse(const storage::File& file, std::string_view feature,
                         std::string_view command);
/// Refuses such a file when no common tool can convert it.
[[noreturn]] void refuse_without_command(const storage::File& file, std::string_view feature);
[[noreturn]] void refuse_camera_raw(const storage::File& file);

/// The value of the SampleFormat tag.
inline std::uint16_t sample_format(const SampleTraits& sample) {
  if (sample.is_float) {
    return SAMPLEFORMAT_IEEEFP;
  }
  return sample.lowest < 0 ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

}  // namespace millrace::formats::tiff
