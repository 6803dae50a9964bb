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
