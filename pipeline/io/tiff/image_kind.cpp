#include "io/tiff/image_kind.hpp"

#include <algorithm>
#include <string>

namespace millrace::io::tiff {
namespace {

constexpr const char* layer_type_item = "LAYER_TYPE";
constexpr const char* class_layer = "thematic";
constexpr const char* continuous_layer = "athematic";
/// The CF conventions' list of class names, which GDAL brings from NetCDF.
constexpr const char* class_names_item = "flag_meanings";

/// Empty if the band has no such item.
std::string band_item(const BandMetadata& band, const char* name) {
  const auto domain = band.items.find("");
  return domain != band.items.end() && domain->second.contains(name) ? domain->second.at(name) : "";
}

template <typename Predicate>
bool holds_for_each_band(const Metadata& metadata, const Predicate& predicate) {
  return !metadata.bands.empty() && std::ranges::all_of(metadata.bands, predicate);
}

}  // namespace

ImageKind implied_kind(const ImageInfo& info, ImageKind otherwise) {
  const Metadata& metadata = info.metadata;
  const auto names_classes = [](const BandMetadata& band) {
    return band_item(band, layer_type_item) == class_layer ||
           !band_item(band, class_names_item).empty();
  };
  const auto is_continuous = [](const BandMetadata& band) {
    return band_item(band, layer_type_item) == continuous_layer;
  };
  const bool is_georeferenced = !metadata.georeferencing.empty();
  if (holds_for_each_band(metadata, is_continuous)) {
    return ImageKind::measurement;
  }
  if (holds_for_each_band(metadata, names_classes) ||
      (is_georeferenced && !metadata.palette.empty())) {
    return ImageKind::labels;
  }
  return is_georeferenced ? std::max(otherwise, ImageKind::measurement) : otherwise;
}

Metadata metadata_stating_kind(const ImageInfo& info) {
  Metadata metadata = info.metadata;
  const bool is_labels = info.kind == ImageKind::labels;
  const ImageKind implied = implied_kind(info, ImageKind::picture);
  const bool is_misread = is_labels || implied == ImageKind::labels ||
                          (info.kind == ImageKind::measurement && !metadata.palette.empty());
  if (implied != info.kind && is_misread) {
    metadata.bands.resize(info.bands);
    for (BandMetadata& band : metadata.bands) {
      band.items[""][layer_type_item] = is_labels ? class_layer : continuous_layer;
      if (!is_labels) {
        band.items[""].erase(class_names_item);
      }
    }
  }
  return metadata;
}

}  // namespace millrace::io::tiff
