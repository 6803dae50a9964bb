#include "plan/band_keys.hpp"

#include <string_view>

#include "core/error.hpp"

namespace millrace::plan {
namespace {

template <typename Value>
void set_for_each_band(std::string_view key, const std::vector<Value>& values,
                       Value BandMetadata::* member, const std::string& place, ImageInfo& info) {
  if (values.empty()) {
    return;
  }
  if (std::ssize(values) != info.bands) {
    fail(ErrorKind::job, "{}: {} lists {}, but the image has {} band{}", place, key, values.size(),
         info.bands, info.bands == 1 ? "" : "s");
  }
  info.metadata.bands.resize(info.bands);
  for (int band = 0; band < info.bands; ++band) {
    info.metadata.bands[band].*member = values[band];
  }
}

}  // namespace

void declare_scaling(const job::Scaling& scaling, const std::string& place, ImageInfo& info) {
  if (scaling.empty()) {
    return;
  }
  const auto for_all_bands = [&](const std::vector<double>& numbers) {
    return numbers.size() == 1 ? std::vector(info.bands, numbers.front()) : numbers;
  };
  set_for_each_band("scale", for_all_bands(scaling.scales), &BandMetadata::scale, place, info);
  set_for_each_band("offset", for_all_bands(scaling.offsets), &BandMetadata::offset, place, info);
  // A GeoTIFF with a vertical CRS states the scale of elevations a second time.
  if (Georeferencing& ground = info.metadata.georeferencing; ground.z_scale != 0) {
    ground.z_scale = info.metadata.bands.front().scale;
    ground.z_origin = info.metadata.bands.front().offset;
  }
}

void name_bands(const std::vector<std::string>& names, const std::string& place, ImageInfo& info) {
  set_for_each_band("band_names", names, &BandMetadata::name, place, info);
}

}  // namespace millrace::plan
