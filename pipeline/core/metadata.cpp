#include "core/metadata.hpp"

#include <algorithm>
#include <cmath>

namespace millrace {
namespace {

constexpr double um_per_centimetre = 10'000;

}  // namespace

bool Metadata::is_scaled() const {
  return std::ranges::any_of(bands, &BandMetadata::is_scaled);
}

void Metadata::set_resolution(const Resolution& stated) {
  const auto is_real = [](double value) { return std::isnormal(value) && value > 0; };
  const bool is_placeholder =
      stated.unit == ResolutionUnit::none && stated.across == 1 && stated.down == 1;
  if (!is_real(stated.across) || !is_real(stated.down) || is_placeholder) {
    return;
  }
  resolution = stated;
  pixel_size.reset();
  if (stated.unit == ResolutionUnit::centimetre) {
    pixel_size = {um_per_centimetre / stated.across, um_per_centimetre / stated.down};
  }
}

std::optional<Resolution> Metadata::stated_resolution() const {
  if (!pixel_size) {
    return resolution;
  }
  return Resolution{um_per_centimetre / pixel_size->width_um,
                    um_per_centimetre / pixel_size->height_um, ResolutionUnit::centimetre};
}

bool has_same_scaling(const Metadata& one, const Metadata& other) {
  const auto scaling_of = [](const BandMetadata& band) {
    return std::pair(band.scale, band.offset);
  };
  return (!one.is_scaled() && !other.is_scaled()) ||
         std::ranges::equal(one.bands, other.bands, {}, scaling_of, scaling_of);
}

void Metadata::keep_shared(const Metadata& other) {
  for (auto& [domain, properties] : items) {
    const auto theirs = other.items.find(domain);
    std::erase_if(properties, [&](const auto& item) {
      return theirs == other.items.end() || !theirs->second.contains(item.first) ||
             theirs->second.at(item.first) != item.second;
    });
  }
  std::erase_if(items, [](const auto& domain) { return domain.second.empty(); });
  if (other.exif != exif) {
    other_exifs.push_back(other.exif);
  }
  other_exifs.insert(other_exifs.end(), other.other_exifs.begin(), other.other_exifs.end());
  if (other.xmp != xmp || other.extended_xmp != extended_xmp) {
    xmp = extended_xmp = {};
  }
  iptc = other.iptc == iptc ? iptc : Blob();
  std::erase_if(png.text, [&](const PngChunk& chunk) {
    return std::ranges::count(other.png.text, chunk) == 0;
  });
}

void Metadata::forget_statistics() {
  for (BandMetadata& band : bands) {
    band.statistics.clear();
  }
}

void Metadata::forget_quantities() {
  for (BandMetadata& band : bands) {
    band.scale = 1;
    band.offset = 0;
    band.unit.clear();
  }
  if (georeferencing.z_scale != 0) {
    georeferencing.z_origin = 0;
    georeferencing.z_scale = 1;
  }
}

}  // namespace millrace
