#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/geometry.hpp"
#include "core/metadata.hpp"
#include "core/sample_type.hpp"

namespace millrace {

/// Up to this, a coordinate is exact in a float32.
constexpr std::int64_t max_side_px = std::int64_t{1} << 24;
constexpr std::int64_t max_area_px = std::int64_t{1} << 42;
constexpr int max_bands = 4096;

/// What the first one, three or four bands mean. Bands after those are alpha or unspecified.
enum class Colour { grey, rgb, cmyk };

/// What an image's samples stand for. Reading, resampling, levels and writing all follow from it.
enum class ImageKind {
  picture,      ///< A photograph or a scan, whose samples are shades.
  measurement,  ///< Quantities, which are read as they are stored.
  labels,       ///< Class codes or object ids, which are never averaged.
};

/// As a job file writes them, in the order of ImageKind.
constexpr std::array<std::string_view, 3> image_kind_names{"picture", "measurement", "labels"};

struct Alpha {
  int band = 0;
  bool associated = false;  ///< The other bands are already multiplied by it.
  /// A pixel whose alpha is 0 is missing, and all other pixels weigh alike. Georeferenced files are
  /// read this way, because GDAL tags the fourth band as alpha even if it is infrared.
  bool is_mask = false;

  bool operator==(const Alpha&) const = default;
};

/// The rules for reading and computing pixels are revised when a release corrects a wrong result.
/// Resume records and shard parts state the revision that decided their pixels.
enum class Revision {
  first = 1,
  /// Brought kinds of image, and the other changed defaults that CHANGELOG.md lists with them.
  second = 2,
  latest = second,
};

/// All that is known of an image without its pixels.
struct ImageInfo {
  Size size;
  int bands = 1;
  SampleType type = SampleType::uint8;
  double white = 255;
  Colour colour = Colour::grey;
  std::optional<Alpha> alpha;
  std::optional<double> nodata;  ///< As declared; it may be NaN.
  Blob icc_profile;
  bool masked = false;  ///< A mask beside the pixels says which of them are nodata.
  Metadata metadata;
  ImageKind kind = ImageKind::picture;
  /// The latest revision that changed how this image is read or computed. Whatever applies a
  /// corrected rule raises it, so that pixels from before the correction are not reused.
  Revision revision = Revision::first;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
};

}  // namespace millrace
