#include "formats/vips/stored_samples.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "formats/adapters.hpp"
#include "formats/dataset.hpp"

namespace millrace::formats::vips {
namespace {

/// Takes the `wanted` bands of each pixel, and maps 0 and `loaded_white` to `black` and `white`.
struct SampleMap {
  int loaded_bands = 0;
  std::vector<int> wanted;
  double loaded_white = 0;
  double black = 0;
  double white = 0;
};

template <typename Sample>
PixelFunction mapping_function(const SampleMap& map) {
  std::vector<Sample> table(std::size_t{std::numeric_limits<Sample>::max()} + 1);
  for (std::size_t value = 0; value < table.size(); ++value) {
    const double fraction = std::min(static_cast<double>(value) / map.loaded_white, 1.0);
    table[value] = static_cast<Sample>(std::lround(std::lerp(map.black, map.white, fraction)));
  }
  return [map, table = std::move(table)](const std::byte* from, std::byte* to, std::int64_t count) {
    for (; count > 0; --count, from += map.loaded_bands * sizeof(Sample)) {
      for (const int band : map.wanted) {
        Sample sample = 0;
        std::memcpy(&sample, from + band * sizeof(Sample), sizeof(Sample));
        std::memcpy(to, &table[sample], sizeof(Sample));
        to += sizeof(Sample);
      }
    }
  };
}

/// Gives `info` its final bands, and says which of libvips' bands each of them is.
std::vector<int> choose_bands(const InspectedFile& inspected, ImageInfo& info) {
  const int loaded_colours = colour_bands(info.colour);
  const int colours =
      inspected.reads_indices ? 1 : inspected.inspection.colour_bands.value_or(loaded_colours);
  std::vector<int> wanted(colours);
  if (colours == loaded_colours) {
    std::iota(wanted.begin(), wanted.end(), 0);
  } else {
    info.colour = colours == 1 ? Colour::grey : Colour::rgb;
  }
  if (inspected.reads_indices) {
    info.alpha.reset();
  } else if (info.alpha) {
    wanted.push_back(std::exchange(info.alpha->band, colours));
  }
  info.bands = static_cast<int>(wanted.size());
  return wanted;
}

}  // namespace

std::optional<Depth> depth_of(const InspectedFile& inspected, VipsImage* image) {
  if (inspected.loader.name != "HEIF") {
    return inspected.inspection.depth;
  }
  // libvips shifts a HEIF's samples to the top of 16 bits. Version 8.15 renamed the field.
  const int bits = number_field(image, "bits-per-sample")
                       .value_or(number_field(image, "heif-bitdepth").value_or(8));
  if (bits <= 8 || bits >= 16) {
    return std::nullopt;
  }
  Depth depth = Depth::stretched(bits);
  depth.loaded_white = std::ldexp(depth.stored_white, 16 - bits);
  return depth;
}

std::unique_ptr<BlockSource> with_samples_for(ImageKind kind, std::unique_ptr<BlockSource> loaded,
                                              const InspectedFile& inspected,
                                              const std::optional<Depth>& depth) {
  ImageInfo info = loaded->header().info;
  SampleMap map{.loaded_bands = info.bands, .loaded_white = info.white, .white = info.white};
  map.wanted = choose_bands(inspected, info);
  if (depth) {
    const bool is_picture = kind == ImageKind::picture;
    map.loaded_white = depth->loaded_white;
    map.white = info.white = is_picture ? depth->picture_white : depth->stored_white;
    if (depth->is_inverted && !is_picture) {
      std::swap(map.black, map.white);
      info.metadata.palette = {{UINT16_MAX, UINT16_MAX, UINT16_MAX}, {0, 0, 0}};
    }
    if (is_picture && inspected.loader.name == "HEIF") {
      info.revision = Revision::second;
    }
  }
  if (info.bands == map.loaded_bands && map.white == map.loaded_white) {
    return loaded;
  }
  return converted(std::move(loaded), info,
                   info.type == SampleType::uint8 ? mapping_function<std::uint8_t>(map)
                                                  : mapping_function<std::uint16_t>(map));
}

}  // namespace millrace::formats::vips
