#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "formats/tiff/tag_reader.hpp"

namespace millrace::formats::tiff {

/// What has to be done to decoded samples before they mean what their ImageInfo says. The samples
/// of `wide_ids` are 64-bit integers, which pass for float64 until they are narrowed.
enum class Model { plain, min_is_white, palette, ycbcr, lab, wide_ids };

/// The samples of a directory, as its codec gives them.
struct Description {
  /// With the narrowest type that holds the samples, and no metadata.
  ImageInfo info;
  int bits = 8;
  Model model = Model::plain;
  bool stretches_few_bits = true;
  bool has_signed_chroma = true;  ///< Lab's a and b are as CIELab has them, not as ICCLab.
  std::vector<std::array<std::uint16_t, 3>> palette;  ///< One colour for every index.
  std::array<float, 3> luma_weights{};                ///< Of YCbCr.
  std::array<float, 6> ycbcr_ranges{};                ///< ReferenceBlackWhite.
};

/// Refuses all that it could get wrong.
Description describe(const TagReader& tags);

/// Whether libtiff's JPEG codec turns the directory's YCbCr into RGB, once it is asked to.
bool is_ycbcr_jpeg(const TagReader& tags);

/// For a valid file that Millrace cannot read. `command` converts it.
[[noreturn]] void refuse(const storage::File& file, std::string_view feature,
                         std::string_view command);
/// For one that no common tool converts.
[[noreturn]] void refuse_without_command(const storage::File& file, std::string_view feature);
[[noreturn]] void refuse_camera_raw(const storage::File& file);

}  // namespace millrace::formats::tiff
