#include "formats/tiff/metadata_tags.hpp"

#include <array>
#include <cmath>

#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/previews.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/metadata/sidecars.hpp"
#include "formats/metadata/xmp.hpp"
#include "formats/tiff/gdal_tags.hpp"
#include "formats/tiff/geo_tags.hpp"
#include "formats/tiff/image_kind.hpp"

namespace millrace::formats::tiff {
namespace {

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

/// GDAL keeps the scale and offset of elevations here alone, if there is a vertical CRS.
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

void set_fields(Directory& directory, const Fields& fields) {
  for (const auto& [tag, field] : fields) {
    directory.set_values(tag, field.type, field.count(), std::as_bytes(std::span(field.bytes)));
  }
}

void set_exif_tags(Directory& directory, const Exif& exif) {
  set_fields(directory, exif.image);
  if (!exif.photo.empty()) {
    Directory& photo = directory.child(TIFFTAG_EXIFIFD);
    set_fields(photo, exif.photo);
    if (!exif.interoperability.empty()) {
      set_fields(photo.child(TIFFTAG_INTEROPERABILITYIFD), exif.interoperability);
    }
  }
  if (!exif.gps.empty()) {
    set_fields(directory.child(TIFFTAG_GPSIFD), exif.gps);
  }
}

/// The table has an entry for every value of the type.
void set_palette(Directory& directory, const ImageInfo& info) {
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

}  // namespace

std::vector<std::string> read_metadata_tags(TagReader& tags, ImageInfo& info) {
  FieldReader reader(tags.file());
  const std::uint64_t offset = TIFFCurrentDirOffset(tags.handle());
  const Fields fields = reader.read(
      offset,
      std::to_array<std::uint16_t>({TIFFTAG_GDAL_NODATA, TIFFTAG_GDAL_METADATA, TIFFTAG_ICCPROFILE,
                                    TIFFTAG_XMLPACKET, TIFFTAG_RICHTIFFIPTC, TIFFTAG_PHOTOSHOP}));
  info.nodata = read_nodata(tags.file(), text_of(fields, TIFFTAG_GDAL_NODATA));
  read_blobs(fields, reader.order(), info);
  if (fields.contains(TIFFTAG_GDAL_NODATA) || fields.contains(TIFFTAG_GDAL_METADATA)) {
    info.kind = ImageKind::measurement;
  }
  if (sidecar_names_classes(tags.file())) {
    info.kind = ImageKind::labels;
  }

  std::vector<std::string> unread;
  if (!read_geo_tags(reader, offset, info.metadata.georeferencing)) {
    unread.emplace_back("damaged georeferencing");
  }
  if (!read_gdal_metadata(text_of(fields, TIFFTAG_GDAL_METADATA), info.bands, info.metadata)) {
    unread.emplace_back("damaged GDAL metadata");
  }
  adopt_vertical_scale(info);
  read_exif(reader, offset, info);
  if (reader.met_damage()) {
    unread.emplace_back("damaged EXIF or other tags");
  }
  const std::vector<std::string> beside = unread_sidecars(tags.file(), info.metadata);
  unread.insert(unread.end(), beside.begin(), beside.end());
  return unread;
}

std::vector<BandMetadata> read_band_tags(const storage::File& file, std::uint64_t offset,
                                         int bands) {
  const Fields fields =
      FieldReader(file).read(offset, std::to_array<std::uint16_t>({TIFFTAG_GDAL_METADATA}));
  Metadata metadata;
  read_gdal_metadata(text_of(fields, TIFFTAG_GDAL_METADATA), bands, metadata);
  return metadata.bands;
}

void set_level_tags(Directory& directory, const ImageInfo& info) {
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
    set_fields(directory, {{TIFFTAG_ORIENTATION, Field::of_short(info.metadata.orientation)}});
  }
}

void set_metadata_tags(Directory& directory, const ImageInfo& info) {
  const Metadata& metadata = info.metadata;
  if (const Blob profile = fitting_profile(info); !profile.empty()) {
    directory.set_bytes(TIFFTAG_ICCPROFILE, profile);
  }
  if (const Blob iptc = current_iptc(metadata); !iptc.empty()) {
    directory.set_bytes(TIFFTAG_RICHTIFFIPTC, iptc);
  }
  if (const std::string xmp = current_xmp(info); !xmp.empty()) {
    set_fields(directory, {{TIFFTAG_XMLPACKET, {TIFF_BYTE, xmp}}});
  }
  if (const std::string xml = gdal_metadata_xml(metadata_stating_kind(info)); !xml.empty()) {
    directory.set_text(TIFFTAG_GDAL_METADATA, xml);
  }
  set_geo_tags(directory, metadata.georeferencing);
  set_fields(directory, resolution_fields(metadata.stated_resolution()));
  set_exif_tags(directory, current_exif(info));
}

}  // namespace millrace::formats::tiff
