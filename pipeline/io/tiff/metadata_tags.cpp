#include "io/tiff/metadata_tags.hpp"

#include <cmath>

#include "io/tiff/gdal_tags.hpp"

namespace millrace::io::tiff {
namespace {

std::optional<double> read_nodata(const TagReader& tags) {
  const std::string_view text = tags.text(TIFFTAG_GDAL_NODATA);
  const std::optional<double> nodata = parse_gdal_number(text);
  if (!nodata && !text.empty()) {
    tags.file().fail(
        "its nodata tag is not a number; set it with `gdal_translate -a_nodata VALUE IN OUT.tif`");
  }
  return nodata;
}

}  // namespace

std::vector<std::string> read_metadata_tags(TagReader& tags, ImageInfo& info) {
  info.nodata = read_nodata(tags);
  if (states_scale_or_offset(tags.text(TIFFTAG_GDAL_METADATA))) {
    info.metadata.bands.assign(info.bands, {.scale = 2});
  }
  info.icc_profile = Blob(tags.array<std::uint32_t, std::byte>(TIFFTAG_ICCPROFILE));
  return {};
}

void set_level_tags(Directory& directory, const ImageInfo& info) {
  if (info.nodata) {
    directory.set_text(TIFFTAG_GDAL_NODATA,
                       std::isnan(*info.nodata) ? "nan" : fmt::format("{}", *info.nodata));
  }
}

void set_metadata_tags(Directory& directory, const ImageInfo& info) {
  if (!info.icc_profile.empty()) {
    directory.set_bytes(TIFFTAG_ICCPROFILE, info.icc_profile);
  }
}

}  // namespace millrace::io::tiff
