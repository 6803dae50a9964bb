#include <algorithm>

#include "formats/vips/embedding.hpp"
#include "formats/vips/saver_trial.hpp"
#include "formats/vips/savers.hpp"

namespace millrace::formats::vips {

std::vector<std::string> unwritten_metadata(const Saver& saver, const ImageInfo& info) {
  const Metadata& metadata = info.metadata;
  const auto any_band = [&](auto has) { return std::ranges::any_of(metadata.bands, has); };
  const bool is_jpeg = saver.embed == embed_in_jpeg;
  const bool holds_palette = saver.holds_palette && info.pixel_bytes() == 1;
  const bool is_left_to_libvips = saver.embed == nullptr && is_saved_by_libvips(saver, info);
  const bool loses_exif =
      !saver.holds_exif_and_xmp || (is_left_to_libvips && !try_saver(saver).keeps_exif_and_xmp);

  std::vector<std::string> names = is_jpeg ? too_long_for_jpeg(info) : std::vector<std::string>();
  const auto name_if = [&](bool is_lost, const char* name) {
    if (is_lost) {
      names.emplace_back(name);
    }
  };
  name_if(!metadata.georeferencing.empty(), "georeferencing");
  name_if(info.nodata.has_value(), "nodata value");
  name_if(metadata.is_scaled(), "scale and offset");
  name_if(any_band([](const BandMetadata& band) { return !band.name.empty(); }), "band names");
  name_if(!metadata.items.empty() || any_band([](const BandMetadata& band) {
    return !band.items.empty() || !band.unit.empty();
  }),
          "GDAL metadata");
  name_if(!metadata.palette.empty() && !holds_palette, "palette");
  name_if(!info.icc_profile.empty() && !saver.holds_profile, "ICC profile");
  name_if(loses_exif && metadata.stated_resolution(), "resolution");
  name_if(loses_exif && metadata.orientation != 1, "orientation");
  name_if(loses_exif && !metadata.exif.empty(), "EXIF");
  name_if(loses_exif && !metadata.xmp.empty(), "XMP");
  name_if(!is_jpeg && !metadata.iptc.empty(), "IPTC");
  name_if(saver.name == "GIF", "colours beyond 255");
  return names;
}

}  // namespace millrace::formats::vips
