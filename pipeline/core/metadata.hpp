#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

using Properties = std::map<std::string, std::string>;

struct BandMetadata {
  std::string name;
  /// The attributes of an OME Channel, but for its ID, Name and SamplesPerPixel.
  Properties channel;

  bool operator==(const BandMetadata&) const = default;
};

/// Of the specimen or the page that one pixel shows.
struct PixelSize {
  double width_um = 0;
  double height_um = 0;

  bool operator==(const PixelSize&) const = default;
};

/// What a file says about its pixels, and the output should say too.
struct Metadata {
  std::vector<BandMetadata> bands;  ///< Empty, or one for each band.
  std::optional<PixelSize> pixel_size;
  /// Red, green and blue as a TIFF stores them, if the image's one band is indices into it.
  std::vector<std::array<std::uint16_t, 3>> palette;
};

}  // namespace millrace
