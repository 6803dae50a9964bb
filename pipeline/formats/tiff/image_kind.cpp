#include "formats/tiff/image_kind.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr const char* layer_type_item = "LAYER_TYPE";
constexpr const char* class_layer = "thematic";
constexpr const char* continuous_layer = "athematic";
/// The CF conventions' list of class names, which GDAL brings from NetCDF.
constexpr const char* class_names_item = "flag_meanings";

constexpr const char* own_domain = "MILLRACE";
constexpr const char* significant_bits_item = "SIGNIFICANT_BITS";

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
  const bool is_misread =
      is_labels || implied == ImageKind::labels ||
      (info.kind == ImageKind::measurement && (!metadata.palette.empty() || metadata.is_min_white));
  if (implied != info.kind && is_misread) {
    metadata.bands.resize(info.bands);
    for (BandMetadata& band : metadata.bands) {
      band.items[""][layer_type_item] = is_labels ? class_layer : continuous_layer;
      if (!is_labels) {
        band.items[""].erase(class_names_item);
      }
    }
  }
  if (const std::optional<int> bits = significant_bits_of(info);
      bits && info.kind == ImageKind::measurement) {
    metadata.items[own_domain][significant_bits_item] = std::to_string(*bits);
  }
  return metadata;
}

int take_significant_bits(Metadata& metadata) {
  auto domain = metadata.items.extract(own_domain);
  return domain.empty()
             ? 0
             : static_cast<int>(parse_count(domain.mapped()[significant_bits_item]).value_or(0));
}

std::optional<int> significant_bits_of(const ImageInfo& info) {
  const SampleTraits& sample = traits(info.type);
  const double bits = std::log2(info.white + 1) + (sample.lowest < 0 ? 1 : 0);
  const bool has_fewer = !sample.is_float && info.white < sample.highest;
  return has_fewer && bits > 0 && bits == std::floor(bits) ? std::optional(static_cast<int>(bits))
                                                           : std::nullopt;
}

}  // namespace millrace::formats::tiff
