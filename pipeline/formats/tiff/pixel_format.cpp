#include "formats/tiff/pixel_format.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/dataset.hpp"

namespace millrace::formats::tiff {
namespace {

/// A command that copies the samples as plain bands, whatever they stand for.
constexpr std::string_view as_plain_bands =
    "gdal_translate -co PHOTOMETRIC=MINISBLACK GTIFF_RAW:IN OUT.tif";

[[noreturn]] void fail_invalid_tag(const Ifd& tags, std::uint16_t tag) {
  const std::map<std::uint16_t, std::string_view> names{
      {TIFFTAG_IMAGEWIDTH, "ImageWidth"},     {TIFFTAG_IMAGELENGTH, "ImageLength"},
      {TIFFTAG_IMAGEDEPTH, "ImageDepth"},     {TIFFTAG_BITSPERSAMPLE, "BitsPerSample"},
      {TIFFTAG_COMPRESSION, "Compression"},   {TIFFTAG_SAMPLESPERPIXEL, "SamplesPerPixel"},
      {TIFFTAG_ROWSPERSTRIP, "RowsPerStrip"}, {TIFFTAG_PLANARCONFIG, "PlanarConfiguration"},
      {TIFFTAG_TILEWIDTH, "TileWidth"},       {TIFFTAG_TILELENGTH, "TileLength"},
      {TIFFTAG_EXTRASAMPLES, "ExtraSamples"}, {TIFFTAG_SAMPLEFORMAT, "SampleFormat"},
      {TIFFTAG_DATATYPE, "DataType"}};
  tags.file().fail("the TIFF header is damaged: {} (tag {}) is invalid, or differs between bands",
                   names.contains(tag) ? names.at(tag) : "a value", tag);
}

/// Reads the size, the bands, the depth and the compression. Old JPEG files often leave out some of
/// these tags or state them wrongly, and are put right as libtiff's decoder expects.
void read_dimensions(const Ifd& tags, PixelFormat& format) {
  ImageInfo& info = format.info;
  info.bands = static_cast<int>(essential_value(tags, TIFFTAG_SAMPLESPERPIXEL, 1, 1, UINT16_MAX));
  format.compression = static_cast<std::uint16_t>(
      essential_value(tags, TIFFTAG_COMPRESSION, COMPRESSION_NONE, 0, UINT16_MAX, info.bands));
  const bool is_old_jpeg = format.compression == COMPRESSION_OJPEG;
  info.size = {essential_value(tags, TIFFTAG_IMAGEWIDTH, 0),
               essential_value(tags, TIFFTAG_IMAGELENGTH, 0)};
  format.bits = static_cast<int>(
      essential_value(tags, TIFFTAG_BITSPERSAMPLE, is_old_jpeg ? 8 : 1, 0, UINT16_MAX, info.bands));
  format.is_planar =
      essential_value(tags, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG, PLANARCONFIG_CONTIG,
                      PLANARCONFIG_SEPARATE) == PLANARCONFIG_SEPARATE &&
      (!is_old_jpeg || tags.count(TIFFTAG_STRIPOFFSETS) != 1);
  if (is_old_jpeg && !tags.has(TIFFTAG_SAMPLESPERPIXEL) &&
      optional_value(tags, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_YCBCR) >= PHOTOMETRIC_RGB) {
    info.bands = 3;
  }
}

/// The reds of all indices, then the greens, then the blues. It is empty if the tag does not have
/// exactly that many values.
std::vector<std::int64_t> read_colour_map(const Ifd& tags, int bits) {
  const std::uint64_t count = std::uint64_t{3} << std::min(bits, 24);
  return tags.count(TIFFTAG_COLORMAP) == count ? tags.integers(TIFFTAG_COLORMAP, count)
                                               : std::vector<std::int64_t>();
}

std::uint16_t read_photometric(const Ifd& tags, const PixelFormat& format) {
  const bool is_fax =
      format.compression >= COMPRESSION_CCITTRLE && format.compression <= COMPRESSION_CCITTFAX4;
  if (format.compression == COMPRESSION_OJPEG &&
      optional_value(tags, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB) == PHOTOMETRIC_RGB) {
    return PHOTOMETRIC_YCBCR;
  }
  const std::uint16_t stated = optional_value(
      tags, TIFFTAG_PHOTOMETRIC, is_fax ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK);
  // ImageJ, for one, calls 16-bit samples with a viewer's LUT a palette.
  if (stated == PHOTOMETRIC_PALETTE && format.bits >= 8 &&
      read_colour_map(tags, format.bits).empty()) {
    return format.info.bands == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK;
  }
  return stated;
}

/// The SampleFormat tag, or SGI's older DataType tag in its place.
std::int64_t read_sample_format(const Ifd& tags, int bands) {
  constexpr std::array by_data_type{SAMPLEFORMAT_VOID, SAMPLEFORMAT_INT, SAMPLEFORMAT_UINT,
                                    SAMPLEFORMAT_IEEEFP};
  return tags.has(TIFFTAG_DATATYPE)
             ? by_data_type.at(essential_value(tags, TIFFTAG_DATATYPE, 0, 0, 3, bands))
             : essential_value(tags, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT, SAMPLEFORMAT_UINT,
                               SAMPLEFORMAT_COMPLEXIEEEFP, bands);
}

std::pair<Colour, ColourModel> read_colour(const Ifd& tags, std::uint16_t photometric,
                                           const PixelFormat& format) {
  const int bands = format.info.bands;
  switch (photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MASK:
      return {Colour::grey, ColourModel::plain};
    case PHOTOMETRIC_MINISWHITE:
      return {Colour::grey, ColourModel::min_is_white};
    case PHOTOMETRIC_PALETTE:
      return {Colour::grey, ColourModel::palette};
    case PHOTOMETRIC_RGB:
      return {Colour::rgb, ColourModel::plain};
    case PHOTOMETRIC_YCBCR:
      if (bands == 1) {
        return {Colour::grey, ColourModel::plain};
      }
      return {Colour::rgb, format.is_ycbcr_jpeg ? ColourModel::plain : ColourModel::ycbcr};
    case PHOTOMETRIC_SEPARATED:
      if (optional_value(tags, TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK) {
        refuse(tags.file(), "inks other than CMYK", as_plain_bands);
      }
      return {Colour::cmyk, ColourModel::plain};
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
      return {bands < 3 ? Colour::grey : Colour::rgb, ColourModel::lab};
    case PHOTOMETRIC_ITULAB:
      refuse(tags.file(), "ITU Lab colour", as_plain_bands);
    case PHOTOMETRIC_LOGL:
    case PHOTOMETRIC_LOGLUV:
      refuse(tags.file(), "LogLuv colour", "tiff2rgba IN OUT.tif");
    case PHOTOMETRIC_CFA:
      refuse_camera_raw(tags.file());
    default:
      refuse(tags.file(), fmt::format("photometric interpretation {}", photometric),
             as_plain_bands);
  }
}

SampleType choose_sample_type(const Ifd& tags, std::int64_t format, int bits, ColourModel model) {
  const bool ignores_sign = model == ColourModel::palette || model == ColourModel::lab;
  if (format == SAMPLEFORMAT_VOID || (format == SAMPLEFORMAT_INT && ignores_sign)) {
    format = SAMPLEFORMAT_UINT;
  }
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP) {
    refuse(tags.file(), "complex samples",
           "gdal_translate DERIVED_SUBDATASET:AMPLITUDE:IN OUT.tif");
  }
  const bool is_float = format == SAMPLEFORMAT_IEEEFP;
  const bool is_known_depth =
      is_float ? bits == 16 || bits == 24 || bits == 32 || bits == 64 : bits > 0;
  for (const SampleTraits& sample : sample_types()) {
    if (is_known_depth && sample.bytes * 8 >= bits && sample_format(sample) == format) {
      return sample.type;
    }
  }
  refuse(tags.file(), fmt::format("{}-bit {} samples", bits, is_float ? "float" : "integer"),
         "gdal_translate -ot Float64 IN OUT.tif");
}

/// The value of white. Samples of under 8 bits are either stretched to 8 bits or are indices, so
/// their white is 255.
double white_of(SampleType type, int bits) {
  const SampleTraits& sample = traits(type);
  if (sample.is_float || type == SampleType::uint8) {
    return default_white(type);
  }
  return std::ldexp(1, sample.lowest < 0 ? std::max(bits - 1, 1) : bits) - 1;
}

std::optional<Alpha> read_alpha(const Ifd& tags, const ImageInfo& info) {
  constexpr std::int64_t corel_draw_alpha = 999;
  std::vector<std::int64_t> extras = tags.integers(TIFFTAG_EXTRASAMPLES, info.bands);
  std::ranges::replace(extras, corel_draw_alpha, EXTRASAMPLE_UNASSALPHA);
  const auto is_unknown = [](std::int64_t each) {
    return each < 0 || each > EXTRASAMPLE_UNASSALPHA;
  };
  if (extras.size() != tags.count(TIFFTAG_EXTRASAMPLES) ||
      std::ranges::any_of(extras, is_unknown)) {
    fail_invalid_tag(tags, TIFFTAG_EXTRASAMPLES);
  }
  if (optional_value(tags, TIFFTAG_MATTEING, 0) != 0) {
    extras = {EXTRASAMPLE_ASSOCALPHA};  // SGI's older way to say so.
  }
  // A list that is too short describes the first bands after the colours.
  int band = std::min(info.bands - static_cast<int>(extras.size()), colour_bands(info.colour));
  for (const std::int64_t meaning : extras) {
    if (meaning != EXTRASAMPLE_UNSPECIFIED && band >= colour_bands(info.colour)) {
      return Alpha{band, meaning == EXTRASAMPLE_ASSOCALPHA};
    }
    ++band;
  }
  return std::nullopt;
}

void read_palette(const Ifd& tags, PixelFormat& format) {
  const std::vector<std::int64_t> map = read_colour_map(tags, format.bits);
  if (format.bits > 16 || traits(format.info.type).is_float || map.empty()) {
    tags.file().fail("the TIFF header is damaged: there is no palette for its indices");
  }
  // Old writers stored 8-bit colours.
  const int factor = std::ranges::max(map) <= UINT8_MAX ? 0x101 : 1;
  format.palette.resize(map.size() / 3);
  for (std::size_t at = 0; at < map.size(); ++at) {
    format.palette[at % format.palette.size()][at / format.palette.size()] =
        static_cast<std::uint16_t>(factor * map[at]);
  }
}

void read_ycbcr(const Ifd& tags, PixelFormat& format) {
  if (format.bits != 8 || format.info.type != SampleType::uint8) {
    refuse_without_command(tags.file(), "YCbCr of other than 8 unsigned bits");
  }
  const auto read_floats = [&](std::uint16_t tag, std::span<float> values) {
    const std::vector<double> stated = numbers_of(tags.fields({tag}), tag);
    if (stated.size() >= values.size()) {
      // Like libtiff, this takes a fraction with a denominator of 0 for 0.
      std::ranges::transform(
          std::span(stated).first(values.size()), values.begin(),
          [](double value) { return std::isfinite(value) ? static_cast<float>(value) : 0; });
    }
    return std::ranges::all_of(values, [](float value) { return std::abs(value) < UINT16_MAX; });
  };
  if (!read_floats(TIFFTAG_YCBCRCOEFFICIENTS, format.luma_weights) ||
      !read_floats(TIFFTAG_REFERENCEBLACKWHITE, format.ycbcr_ranges) ||
      format.luma_weights[1] <= 0) {
    tags.file().fail("the TIFF header is damaged: its YCbCr coefficients are impossible");
  }
}

}  // namespace

std::int64_t essential_value(const Ifd& tags, std::uint16_t tag, std::int64_t if_absent,
                             std::int64_t lowest, std::int64_t highest, std::optional<int> bands) {
  if (!tags.has(tag)) {
    return if_absent;
  }
  const std::vector<std::int64_t> values = tags.integers(tag, bands.value_or(2));
  const bool has_right_count = values.size() == 1 || std::ssize(values) == bands;
  if (!has_right_count || values.front() < lowest || values.front() > highest ||
      std::ranges::count(values, values.front()) != std::ssize(values)) {
    fail_invalid_tag(tags, tag);
  }
  return values.front();
}

std::uint16_t optional_value(const Ifd& tags, std::uint16_t tag, std::uint16_t if_absent) {
  const std::vector<std::int64_t> values =
      tags.count(tag) == 1 ? tags.integers(tag, 1) : std::vector<std::int64_t>();
  return !values.empty() && std::in_range<std::uint16_t>(values.front())
             ? static_cast<std::uint16_t>(values.front())
             : if_absent;
}

PixelFormat read_pixel_format(const Ifd& tags) {
  PixelFormat format;
  ImageInfo& info = format.info;
  read_dimensions(tags, format);
  check_limits(tags.file(), info);
  if (essential_value(tags, TIFFTAG_IMAGEDEPTH, 1) > 1) {
    refuse(tags.file(), "a volume in one page (ImageDepth)",
           R"x(python3 -c "import tifffile as t; t.imwrite('OUT.tif', t.imread('IN'))")x");
  }
  const std::uint16_t photometric = read_photometric(tags, format);
  format.is_ycbcr_jpeg = photometric == PHOTOMETRIC_YCBCR &&
                         format.compression == COMPRESSION_JPEG && info.bands == 3 &&
                         !format.is_planar;
  std::tie(info.colour, format.model) = read_colour(tags, photometric, format);
  if (info.bands < colour_bands(info.colour)) {
    tags.file().fail("the TIFF header is damaged: its colour needs {} bands, and it has {}",
                     colour_bands(info.colour), info.bands);
  }
  const std::int64_t stated_format = read_sample_format(tags, info.bands);
  if (format.bits == 64 && format.model == ColourModel::plain &&
      stated_format <= SAMPLEFORMAT_INT) {
    format.model = ColourModel::wide_ids;
  }
  info.type = format.model == ColourModel::wide_ids
                  ? SampleType::float64
                  : choose_sample_type(tags, stated_format, format.bits, format.model);
  info.white = white_of(info.type, format.bits);
  info.alpha = read_alpha(tags, info);
  if (format.model == ColourModel::palette) {
    read_palette(tags, format);
  } else if (format.model == ColourModel::ycbcr) {
    read_ycbcr(tags, format);
  } else if (format.model == ColourModel::lab) {
    if (format.bits != 8 && info.type != SampleType::float32 && format.bits != 16) {
      refuse(tags.file(), fmt::format("{}-bit Lab colour", format.bits), as_plain_bands);
    }
    format.has_signed_chroma = photometric == PHOTOMETRIC_CIELAB;
  }
  return format;
}

void refuse(const storage::File& file, std::string_view feature, std::string_view command) {
  file.fail("a TIFF with {} is not supported; convert it with `{}`", feature, command);
}

void refuse_without_command(const storage::File& file, std::string_view feature) {
  file.fail(
      "a TIFF with {} is not supported; export it again from the program that made it, as plain "
      "RGB or grey",
      feature);
}

void refuse_camera_raw(const storage::File& file) {
  refuse(file, "a camera's raw data", "dcraw -T IN");
}

}  // namespace millrace::formats::tiff
