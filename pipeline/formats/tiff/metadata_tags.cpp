#include "formats/tiff/metadata_tags.hpp"

#include <algorithm>
#include <cmath>

#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/metadata/selection.hpp"
#include "formats/metadata/xmp.hpp"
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

/// The value of a band's item in the default domain, or an empty string.
std::string band_item(const BandMetadata& band, const char* name) {
  const auto domain = band.items.find("");
  return domain != band.items.end() && domain->second.contains(name) ? domain->second.at(name) : "";
}

template <typename Predicate>
bool holds_for_each_band(const Metadata& metadata, const Predicate& predicate) {
  return !metadata.bands.empty() && std::ranges::all_of(metadata.bands, predicate);
}

std::optional<double> read_nodata(const storage::File& file, std::string_view text) {
  const std::optional<double> nodata = parse_gdal_number(text);
  if (!nodata && !text.empty()) {
    file.fail(
        "its nodata tag is not a number; set it with `gdal_translate -a_nodata VALUE IN OUT.tif`");
  }
  return nodata;
}

void read_blobs(const Fields& fields, std::endian order, ImageInfo& info) {
  // IPTC is often declared as longs, though it is bytes in either kind of file.
  const auto stored = [&](std::uint16_t tag) {
    return fields.contains(tag) ? fields.at(tag).bytes_in(order) : "";
  };
  info.icc_profile = Blob(stored(TIFFTAG_ICCPROFILE));
  info.metadata.xmp = Blob(stored(TIFFTAG_XMLPACKET));
  info.metadata.iptc = iptc_records(stored(TIFFTAG_RICHTIFFIPTC));
  if (info.metadata.iptc.empty()) {
    info.metadata.iptc = iptc_records(stored(TIFFTAG_PHOTOSHOP));
  }
}

/// Takes the scale and offset of elevations from the GeoTIFF tags. With a vertical CRS, GDAL stores
/// them nowhere else.
void adopt_vertical_scale(ImageInfo& info) {
  Metadata& metadata = info.metadata;
  const Georeferencing& ground = metadata.georeferencing;
  const BandMetadata stated{.scale = ground.z_scale, .offset = ground.z_origin};
  if (info.bands == 1 && ground.keys.contains(geo_key::first_vertical) && ground.z_scale != 0 &&
      stated.is_scaled() && !metadata.is_scaled()) {
    metadata.bands.resize(1);
    metadata.bands[0].scale = stated.scale;
    metadata.bands[0].offset = stated.offset;
  }
}

/// Writes the palette, with an entry for every value of the sample type.
void set_palette(IfdWriter& directory, const ImageInfo& info) {
  const std::size_t entries = std::size_t{1} << (8 * traits(info.type).bytes);
  std::vector<std::uint16_t> table(3 * entries);
  for (std::size_t index = 0; index < std::min(entries, info.metadata.palette.size()); ++index) {
    for (std::size_t colour = 0; colour < 3; ++colour) {
      table[colour * entries + index] = info.metadata.palette[index][colour];
    }
  }
  directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_PALETTE});
  directory.set_shorts(TIFFTAG_COLORMAP, table);
}

/// The metadata to write, so that the image is read back as the same kind. GDAL's LAYER_TYPE item
/// is added where a reader would confuse labels, measurements and pictures. An item of Millrace's
/// own states a measurement's significant bits.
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

std::vector<std::string> read_metadata_tags(const Ifd& tags, ImageInfo& info) {
  // Damaged metadata is only left out, but a file that ends before its nodata tag is refused.
  tags.check_values();
  const IfdReader reader = tags.reader().lenient();
  const Ifd directory(reader, tags.offset());
  const Fields fields =
      directory.fields({TIFFTAG_GDAL_NODATA, TIFFTAG_GDAL_METADATA, TIFFTAG_ICCPROFILE,
                        TIFFTAG_XMLPACKET, TIFFTAG_RICHTIFFIPTC, TIFFTAG_PHOTOSHOP});
  info.nodata = read_nodata(tags.file(), text_of(fields, TIFFTAG_GDAL_NODATA));
  read_blobs(fields, reader.order(), info);
  if (fields.contains(TIFFTAG_GDAL_NODATA) || fields.contains(TIFFTAG_GDAL_METADATA)) {
    info.kind = ImageKind::measurement;
  }

  std::vector<std::string> unread;
  if (!read_geo_tags(directory, info.metadata.georeferencing)) {
    unread.emplace_back("damaged georeferencing");
  }
  if (!read_gdal_metadata(text_of(fields, TIFFTAG_GDAL_METADATA), info.bands, info.metadata)) {
    unread.emplace_back("damaged GDAL metadata");
  }
  adopt_vertical_scale(info);
  read_exif(directory, info);
  if (reader.met_damage()) {
    unread.emplace_back("damaged EXIF or other tags");
  }
  return unread;
}

std::vector<BandMetadata> read_band_tags(const IfdReader& tiff, std::uint64_t offset, int bands) {
  const IfdReader reader = tiff.lenient();
  const Fields fields = Ifd(reader, offset).fields({TIFFTAG_GDAL_METADATA});
  Metadata metadata;
  read_gdal_metadata(text_of(fields, TIFFTAG_GDAL_METADATA), bands, metadata);
  return metadata.bands;
}

void set_level_tags(IfdWriter& directory, const ImageInfo& info) {
  if (info.nodata) {
    directory.set_text(TIFFTAG_GDAL_NODATA,
                       std::isnan(*info.nodata) ? "nan" : fmt::format("{}", *info.nodata));
  }
  if (!info.metadata.palette.empty()) {
    set_palette(directory, info);
  } else if (info.metadata.is_min_white) {
    directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_MINISWHITE});
  }
  if (info.metadata.orientation != 1) {
    directory.set({{TIFFTAG_ORIENTATION, Field::of_short(info.metadata.orientation)}});
  }
}

void set_metadata_tags(IfdWriter& directory, const ImageInfo& info) {
  const Metadata& metadata = info.metadata;
  if (const Blob profile = fitting_profile(info); !profile.empty()) {
    directory.set_values(TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, profile);
  }
  if (const Blob iptc = current_iptc(metadata); !iptc.empty()) {
    directory.set_values(TIFFTAG_RICHTIFFIPTC, TIFF_UNDEFINED, iptc);
  }
  if (const std::string xmp = current_xmp(info); !xmp.empty()) {
    directory.set({{TIFFTAG_XMLPACKET, {TIFF_BYTE, xmp}}});
  }
  if (const std::string xml = gdal_metadata_xml(metadata_stating_kind(info)); !xml.empty()) {
    directory.set_text(TIFFTAG_GDAL_METADATA, xml);
  }
  set_geo_tags(directory, metadata.georeferencing);
  directory.set(resolution_fields(metadata.stated_resolution()));
  set_exif_tags(directory, current_exif(info));
}

}  // namespace millrace::formats::tiff
