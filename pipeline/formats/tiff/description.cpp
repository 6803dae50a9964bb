#include "formats/tiff/description.hpp"

#include <algorithm>
#include <cmath>

#include "formats/dataset.hpp"
#include "formats/tiff/sample_format.hpp"

namespace millrace::formats::tiff {
namespace {

/// Takes the samples for plain bands, whatever they stand for.
constexpr std::string_view as_plain_bands =
    "gdal_translate -co PHOTOMETRIC=MINISBLACK GTIFF_RAW:IN OUT.tif";

std::uint16_t read_photometric(const TagReader& tags) {
  const auto scheme = tags.value<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  const bool is_fax = scheme >= COMPRESSION_CCITTRLE && scheme <= COMPRESSION_CCITTFAX4;
  return tags.value<std::uint16_t>(TIFFTAG_PHOTOMETRIC,
                                   is_fax ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK);
}

std::pair<Colour, Model> read_colour(const TagReader& tags, int bands) {
  const std::uint16_t photometric = read_photometric(tags);
  switch (photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MASK:
      return {Colour::grey, Model::plain};
    case PHOTOMETRIC_MINISWHITE:
      return {Colour::grey, Model::min_is_white};
    case PHOTOMETRIC_PALETTE:
      return {Colour::grey, Model::palette};
    case PHOTOMETRIC_RGB:
      return {Colour::rgb, Model::plain};
    case PHOTOMETRIC_YCBCR:
      if (bands == 1) {
        return {Colour::grey, Model::plain};
      }
      return {Colour::rgb, is_ycbcr_jpeg(tags) ? Model::plain : Model::ycbcr};
    case PHOTOMETRIC_SEPARATED:
      if (tags.value<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK) {
        refuse(tags.file(), "inks other than CMYK", as_plain_bands);
      }
      return {Colour::cmyk, Model::plain};
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
      return {bands < 3 ? Colour::grey : Colour::rgb, Model::lab};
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

SampleType read_sample_type(const TagReader& tags, int bits, Model model) {
  int format = tags.value<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const bool ignores_sign = model == Model::palette || model == Model::lab;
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

/// Samples of under 8 bits are stretched, or are indices.
double white_of(SampleType type, int bits) {
  const SampleTraits& sample = traits(type);
  if (sample.is_float || type == SampleType::uint8) {
    return default_white(type);
  }
  return std::ldexp(1, sample.lowest < 0 ? std::max(bits - 1, 1) : bits) - 1;
}

std::optional<Alpha> read_alpha(const TagReader& tags, const ImageInfo& info) {
  const auto extras = tags.array<std::uint16_t, std::uint16_t>(TIFFTAG_EXTRASAMPLES);
  int band = info.bands - static_cast<int>(extras.size());
  for (const std::uint16_t meaning : extras) {
    if (meaning != EXTRASAMPLE_UNSPECIFIED && band >= colour_bands(info.colour)) {
      return Alpha{band, meaning == EXTRASAMPLE_ASSOCALPHA};
    }
    ++band;
  }
  return std::nullopt;
}

void read_palette(const TagReader& tags, Description& description) {
  const std::uint16_t* red = nullptr;
  const std::uint16_t* green = nullptr;
  const std::uint16_t* blue = nullptr;
  if (description.bits > 16 || traits(description.info.type).is_float ||
      TIFFGetField(tags.handle(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    tags.file().fail("the TIFF header is damaged: there is no palette for its indices");
  }
  std::uint16_t highest = 0;
  for (int index = 0; index < 1 << description.bits; ++index) {
    description.palette.push_back({red[index], green[index], blue[index]});
    highest = std::max({highest, red[index], green[index], blue[index]});
  }
  // Old writers stored 8-bit colours.
  if (highest <= UINT8_MAX) {
    for (auto& colour : description.palette) {
      for (std::uint16_t& value : colour) {
        value *= 0x101;
      }
    }
  }
}

void read_ycbcr(const TagReader& tags, Description& description) {
  if (description.bits != 8 || description.info.type != SampleType::uint8) {
    refuse_without_command(tags.file(), "YCbCr of other than 8 unsigned bits");
  }
  const auto read_floats = [&](std::uint32_t tag, std::span<float> values) {
    const float* stated = nullptr;
    if (TIFFGetFieldDefaulted(tags.handle(), tag, &stated) == 0) {
      tags.fail_damaged();
    }
    std::copy_n(stated, values.size(), values.begin());
    return std::ranges::all_of(values, [](float value) { return std::abs(value) < UINT16_MAX; });
  };
  if (!read_floats(TIFFTAG_YCBCRCOEFFICIENTS, description.luma_weights) ||
      !read_floats(TIFFTAG_REFERENCEBLACKWHITE, description.ycbcr_ranges) ||
      description.luma_weights[1] <= 0) {
    tags.file().fail("the TIFF header is damaged: its YCbCr coefficients are impossible");
  }
}

}  // namespace

Description describe(const TagReader& tags) {
  Description description;
  ImageInfo& info = description.info;
  info.size = {tags.value<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
               tags.value<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0)};
  info.bands = tags.value<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  check_limits(tags.file(), info);
  if (tags.value<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) > 1) {
    refuse(tags.file(), "a volume in one page (ImageDepth)",
           R"x(python3 -c "import tifffile as t; t.imwrite('OUT.tif', t.imread('IN'))")x");
  }
  std::tie(info.colour, description.model) = read_colour(tags, info.bands);
  if (info.bands < colour_bands(info.colour)) {
    tags.file().fail("the TIFF header is damaged: its colour needs {} bands, and it has {}",
                     colour_bands(info.colour), info.bands);
  }
  description.bits = tags.value<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  if (description.bits == 64 && description.model == Model::plain &&
      tags.value<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) <= SAMPLEFORMAT_INT) {
    description.model = Model::wide_ids;
  }
  info.type = description.model == Model::wide_ids
                  ? SampleType::float64
                  : read_sample_type(tags, description.bits, description.model);
  info.white = white_of(info.type, description.bits);
  info.alpha = read_alpha(tags, info);
  if (description.model == Model::palette) {
    read_palette(tags, description);
  } else if (description.model == Model::ycbcr) {
    read_ycbcr(tags, description);
  } else if (description.model == Model::lab) {
    if (description.bits != 8 && info.type != SampleType::float32 && description.bits != 16) {
      refuse(tags.file(), fmt::format("{}-bit Lab colour", description.bits), as_plain_bands);
    }
    description.has_signed_chroma = read_photometric(tags) == PHOTOMETRIC_CIELAB;
  }
  return description;
}

bool is_ycbcr_jpeg(const TagReader& tags) {
  return read_photometric(tags) == PHOTOMETRIC_YCBCR &&
         tags.value<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_JPEG &&
         tags.value<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1) == 3 &&
         tags.value<std::uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) ==
             PLANARCONFIG_CONTIG;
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
