#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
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

struct Alpha {
  int band = 0;
  bool associated = false;  ///< The other bands are already multiplied by it.

  bool operator==(const Alpha&) const = default;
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

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
};

}  // namespace millrace
