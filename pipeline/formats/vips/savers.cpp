#include "formats/vips/savers.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/units.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/library.hpp"
#include "formats/vips/saving.hpp"

namespace millrace::formats::vips {
namespace {

constexpr std::array savers{
    Saver{.name = "PNG",
          .media_type = "image/png",
          .extensions = {".png"},
          .setting = Saver::Setting::compression_level,
          .max_side_px = largest_side_px,
          .holds_alpha = true,
          .holds_16_bits = true,
          .holds_palette = true},
    Saver{.name = "JPEG",
          .media_type = "image/jpeg",
          .extensions = {".jpg", ".jpeg", ".jpe"},
          .operation = "jpegsave_target",
          .options = "strip=true",
          .setting = Saver::Setting::quality,
          .max_side_px = 65'500,
          .holds_cmyk = true,
          .embed = embed_in_jpeg,
          .fixed_bytes = 4 * mib},
    Saver{.name = "WebP",
          .media_type = "image/webp",
          .extensions = {".webp"},
          .operation = "webpsave_target",
          .options = "strip=true",
          .setting = Saver::Setting::quality,
          .max_side_px = 16'383,
          .stores_grey_as_rgb = true,
          .holds_alpha = true,
          .embed = embed_in_webp,
          .held_bytes_per_px = 48,
          .fixed_bytes = 8 * mib},
    Saver{.name = "AVIF",
          .media_type = "image/avif",
          .extensions = {".avif"},
          .operation = "heifsave_target",
          .options = "compression=av1,bitdepth=8,effort=1",
          .setting = Saver::Setting::quality,
          .max_side_px = 16'384,
          .stores_grey_as_rgb = true,
          .holds_alpha = true,
          .held_bytes_per_px = 256,
          .fixed_bytes = 64 * mib},
    Saver{.name = "HEIC",
          .media_type = "image/heic",
          .extensions = {".heic", ".heif"},
          .operation = "heifsave_target",
          .options = "compression=hevc,bitdepth=8",
          .setting = Saver::Setting::quality,
          .max_side_px = 16'384,
          .stores_grey_as_rgb = true,
          .holds_alpha = true,
          .held_bytes_per_px = 256,
          .fixed_bytes = 64 * mib},
    Saver{.name = "JPEG XL",
          .media_type = "image/jxl",
          .extensions = {".jxl"},
          .operation = "jxlsave_target",
          .options = "effort=3",
          .setting = Saver::Setting::quality,
          .max_side_px = largest_side_px,
          .holds_alpha = true,
          .holds_16_bits = true,
          .held_bytes_per_px = 256,
          .fixed_bytes = 16 * mib},
    Saver{.name = "GIF",
          .media_type = "image/gif",
          .extensions = {".gif"},
          .operation = "gifsave_target",
          .max_side_px = 65'535,
          .holds_profile = false,
          .holds_exif_and_xmp = false,
          .held_bytes_per_px = 48,
          .fixed_bytes = 16 * mib},
    Saver{.name = "JPEG 2000",
          .media_type = "image/jp2",
          .extensions = {".jp2"},
          .operation = "jp2ksave_target",
          .options = "lossless=true,subsample_mode=off",
          .max_side_px = largest_side_px,
          .holds_16_bits = true,
          .holds_profile = false,
          .holds_exif_and_xmp = false,
          .held_rows = 512,
          .fixed_bytes = 24 * mib},
    Saver{.name = "PPM",
          .media_type = "image/x-portable-pixmap",
          .extensions = {".ppm"},
          .operation = "ppmsave_target",
          .options = "format=ppm,strip=true",
          .max_side_px = largest_side_px,
          .holds_grey = false,
          .holds_16_bits = true,
          .holds_profile = false,
          .holds_exif_and_xmp = false,
          .fixed_bytes = 4 * mib},
    Saver{.name = "PGM",
          .media_type = "image/x-portable-graymap",
          .extensions = {".pgm"},
          .operation = "ppmsave_target",
          .options = "format=pgm,strip=true",
          .max_side_px = largest_side_px,
          .holds_rgb = false,
          .holds_16_bits = true,
          .holds_profile = false,
          .holds_exif_and_xmp = false,
          .fixed_bytes = 4 * mib},
};

/// Each of the *_problem functions describes a problem and its remedy, or returns an empty string.
std::string type_problem(const Saver& saver, const ImageInfo& info) {
  const SampleType type = info.type;
  if (type == SampleType::uint8 || (type == SampleType::uint16 && saver.holds_16_bits)) {
    return {};
  }
  if (info.kind == ImageKind::labels) {
    const SampleTraits& widest =
        traits(saver.holds_16_bits ? SampleType::uint16 : SampleType::uint8);
    return fmt::format(
        "cannot hold {} labels; write a .tif, or if no label is over {}, set `type: {}` with "
        "`clip: true`",
        traits(type).name, widest.highest, widest.name);
  }
  return fmt::format(
      "cannot hold {} samples; add the stage `rescale: uint8`{}, or keep the values by setting "
      "`type: uint8` with `clip: true`, or write a .tif",
      traits(type).name, saver.holds_16_bits ? " or `rescale: uint16`" : "");
}

std::string alpha_problem(const Saver& saver, const ImageInfo& info) {
  if (!info.alpha) {
    return {};
  }
  if (!saver.holds_alpha) {
    return "cannot hold alpha; lay the image on a colour with the stage `background: white`, or "
           "write a .png or a .tif";
  }
  return info.alpha->band == info.bands - 1 ? ""
                                            : "holds alpha only as the last band; write a .tif";
}

std::string bands_problem(const Saver& saver, const ImageInfo& info) {
  const bool is_cmyk = info.colour == Colour::cmyk;
  if (is_cmyk && !saver.holds_cmyk) {
    return "cannot hold CMYK; convert it with an `icc` stage, or write a .tif or a .jpg";
  }
  const int bands = info.bands - (info.alpha ? 1 : 0);
  if (is_cmyk ? bands == 4 : (bands == 1 && saver.holds_grey) || (bands == 3 && saver.holds_rgb)) {
    return {};
  }
  return fmt::format(
      "holds {}{}{}, and the image has {} that are not alpha; choose some with a `bands` stage, "
      "or write a .tif",
      saver.holds_grey ? "1 grey band" : "", saver.holds_grey && saver.holds_rgb ? " or " : "",
      saver.holds_rgb ? "3 colour bands" : "", bands);
}

std::string size_problem(const Saver& saver, Size size) {
  if (std::max(size.width, size.height) <= saver.max_side_px) {
    return {};
  }
  return fmt::format(
      "holds at most {} pixels a side, and the image is {}x{}; add a `resize` or `crop` stage, or "
      "write a .tif",
      saver.max_side_px, size.width, size.height);
}

std::string setting_problem(std::string_view key, std::optional<int> value, bool taken,
                            int highest) {
  if (value && !taken) {
    return fmt::format("takes no {}; remove that key", key);
  }
  if (value && (*value < 1 || *value > highest)) {
    return fmt::format("takes a {} of 1 to {}, not {}", key, highest, *value);
  }
  return {};
}

std::string tiff_key_problem(const Saver& saver, const OutputFormat& format) {
  const bool is_deflate = saver.setting == Saver::Setting::compression_level;
  if (format.compression && !(is_deflate && format.compression == Compression::deflate)) {
    return "has no choice of compression; remove that key, or write a .tif";
  }
  return format.tile_px ? "takes no tile; remove that key, or write a .tif" : "";
}

}  // namespace

const Saver& saver_named(std::string_view name) {
  const auto* found = std::ranges::find(savers, name, &Saver::name);
  ensure(found != savers.end(), "the saver exists");
  return *found;
}

bool is_saved_by_libvips(const Saver& saver, const ImageInfo& info) {
  return saver.name != "PNG" && (saver.name != "JPEG" || info.colour == Colour::cmyk);
}

void check_fit(const Saver& saver, const std::filesystem::path& path, const ImageInfo& info,
               const OutputFormat& format) {
  using Setting = Saver::Setting;
  for (const std::string& problem : {
           type_problem(saver, info),
           bands_problem(saver, info),
           alpha_problem(saver, info),
           size_problem(saver, info.size),
           tiff_key_problem(saver, format),
           setting_problem("quality", format.quality, saver.setting == Setting::quality, 100),
           setting_problem("compression_level", format.compression_level,
                           saver.setting == Setting::compression_level, highest_level),
       }) {
    if (!problem.empty()) {
      fail(ErrorKind::job, "{}: {} {}", path.string(), saver.name, problem);
    }
  }
  const std::string failure = is_saved_by_libvips(saver, info) ? try_saver(saver).failure : "";
  if (!failure.empty()) {
    fail(ErrorKind::job,
         "{}: the installed libvips cannot write {} ({}); install its module or codec for that "
         "format, or write a .png or a .tif",
         path.string(), saver.name, failure);
  }
}

std::string saver_options(const Saver& saver, const OutputFormat& format) {
  std::string setting;
  if (saver.setting == Saver::Setting::quality) {
    setting = fmt::format("Q={}", format.quality.value_or(90));
  }
  const std::string_view options = saver.options;
  return fmt::format("{}{}{}", options, options.empty() || setting.empty() ? "" : ",", setting);
}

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
