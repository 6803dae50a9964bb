#include "io/tiff/description.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "io/image_rules.hpp"
#include "io/tiff/sample_format.hpp"

namespace millrace::io::tiff {
namespace {

constexpr std::string_view vips_copy = "vips copy IN OUT.tif";

Size image_size(const TagReader& tags) {
  return {tags.value<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
          tags.value<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0)};
}

Colour read_colour(const TagReader& tags) {
  const auto photometric = tags.value<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  switch (photometric) {
    case PHOTOMETRIC_MINISBLACK:
      return Colour::grey;
    case PHOTOMETRIC_RGB:
      return Colour::rgb;
    case PHOTOMETRIC_SEPARATED:
      if (tags.value<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK) {
        refuse(tags.file(), "inks other than CMYK",
               "gdal_translate -co PHOTOMETRIC=MINISBLACK GTIFF_RAW:IN OUT.tif");
      }
      return Colour::cmyk;
    case PHOTOMETRIC_MINISWHITE:
      refuse(tags.file(), "min-is-white samples", vips_copy);
    case PHOTOMETRIC_PALETTE:
      refuse(tags.file(), "a palette",
             "gdal_translate -expand rgb -co INTERLEAVE=PIXEL IN OUT.tif");
    case PHOTOMETRIC_YCBCR:
      refuse(tags.file(), "YCbCr colour", "gdal_translate IN OUT.tif");
    default:
      refuse(tags.file(), fmt::format("photometric interpretation {}", photometric),
             "vips colourspace IN OUT.tif srgb");
  }
}

SampleType read_sample_type(const TagReader& tags) {
  const auto bits = tags.value<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  const auto stated = tags.value<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const int format = stated == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : stated;
  for (const SampleTraits& sample : sample_types()) {
    if (sample.bytes * 8 == bits && sample_format(sample) == format) {
      return sample.type;
    }
  }
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP) {
    refuse(tags.file(), "complex samples",
           "gdal_translate DERIVED_SUBDATASET:AMPLITUDE:IN OUT.tif");
  }
  refuse(
      tags.file(),
      fmt::format("{}-bit {} samples", bits, format == SAMPLEFORMAT_IEEEFP ? "float" : "integer"),
      bits < 8 ? vips_copy : "gdal_translate -ot Float64 IN OUT.tif");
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

void check_arrangement(const TagReader& tags, const ImageInfo& info) {
  if (info.bands < colour_bands(info.colour)) {
    tags.file().fail("the TIFF header is damaged: its colour needs {} bands, and it has {}",
                     colour_bands(info.colour), info.bands);
  }
  if (info.bands > 1 &&
      tags.value<std::uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) != PLANARCONFIG_CONTIG) {
    refuse(tags.file(), "planar bands", "gdal_translate -co INTERLEAVE=PIXEL IN OUT.tif");
  }
  const auto orientation = tags.value<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  if (orientation != ORIENTATION_TOPLEFT) {
    refuse(tags.file(), fmt::format("orientation {}", orientation), "vips autorot IN OUT.tif");
  }
}

/// ImageJ, tifffile and MetaMorph can put a whole stack behind one directory. A single plane that
/// was copied out of one keeps its tags, but has no room for another.
bool is_stack_in_one_directory(const TagReader& tags, const ImageInfo& info) {
  constexpr std::uint32_t metamorph_planes_tag = 33629;
  const std::string_view text = tags.text(TIFFTAG_IMAGEDESCRIPTION);
  const auto says = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  const bool declared =
      (text.starts_with("ImageJ=") && says("\nimages=") && !says("\nimages=1\n")) ||
      says(R"("truncated": true)") ||
      (tags.has_custom(metamorph_planes_tag) &&
       tags.array<std::uint32_t, std::byte>(metamorph_planes_tag).size() > 1);
  return declared && tags.file().size_bytes() >= 2 * info.size.area() * info.pixel_bytes();
}

[[noreturn]] void refuse_planes(const File& file) {
  refuse(file, "several planes (pages, or a stack)", "tiffsplit IN");
}

}  // namespace

ImageInfo describe_image(const TagReader& tags) {
  ImageInfo info;
  info.size = image_size(tags);
  info.bands = tags.value<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  check_limits(tags.file(), info);
  info.colour = read_colour(tags);
  info.type = read_sample_type(tags);
  info.white = default_white(info.type);
  check_arrangement(tags, info);
  info.alpha = read_alpha(tags, info);
  return info;
}

bool is_georeferenced(const TagReader& tags) {
  // Pixel scale, tie points, transformation, geo keys and rational polynomials.
  constexpr std::array<std::uint32_t, 5> geo_tags{33550, 33922, 34264, 34735, 50844};
  return std::ranges::any_of(geo_tags, [&](std::uint32_t tag) { return tags.has_custom(tag); });
}

void check_single_plane(TagReader& tags, const ImageInfo& first) {
  const auto is = [&](std::uint32_t kind) {
    return (tags.value<std::uint32_t>(TIFFTAG_SUBFILETYPE, 0) & kind) != 0;
  };
  if (is(FILETYPE_REDUCEDIMAGE) && !tags.array<std::uint16_t, toff_t>(TIFFTAG_SUBIFD).empty()) {
    refuse(tags.file(), "a preview as its first page, as in a camera's raw file,", "dcraw -T IN");
  }
  if (tags.value<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) > 1 ||
      (TIFFLastDirectory(tags.handle()) != 0 && is_stack_in_one_directory(tags, first))) {
    tags.file().fail(
        "a TIFF with several planes (a stack behind one page) is not supported; save each plane as "
        "a file of its own, with ImageJ or tifffile");
  }
  constexpr int max_levels = 256;
  for (int levels = 1; tags.next_directory(); ++levels) {
    if (is(FILETYPE_MASK)) {
      refuse(tags.file(), "an internal mask", "gdalwarp -dstalpha IN OUT.tif");
    }
    if (!is(FILETYPE_REDUCEDIMAGE) || image_size(tags).width > first.size.width ||
        levels > max_levels) {
      refuse_planes(tags.file());
    }
  }
}

void refuse(const File& file, std::string_view feature, std::string_view command) {
  file.fail("a TIFF with {} is not supported; convert it with `{}`", feature, command);
}

}  // namespace millrace::io::tiff
