#include "formats/vips/description.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/vips/embedding.hpp"

namespace millrace::formats::vips {
namespace {

SampleType sample_type_of(const InspectedFile& inspected, VipsImage* image) {
  switch (image->BandFmt) {
    case VIPS_FORMAT_UCHAR:
      return SampleType::uint8;
    case VIPS_FORMAT_USHORT:
      return SampleType::uint16;
    case VIPS_FORMAT_FLOAT:
      return SampleType::float32;
    default:
      inspected.fail_damaged("its samples are of no type that the format has");
  }
}

ImageInfo describe_samples(const InspectedFile& inspected, VipsImage* image) {
  ImageInfo info{.size = {image->Xsize, image->Ysize},
                 .bands = image->Bands,
                 .type = sample_type_of(inspected, image)};
  const std::optional<Depth>& depth = inspected.inspection.depth;
  info.white = depth ? depth->loaded_white : default_white(info.type);
  if (image->Type == VIPS_INTERPRETATION_CMYK) {
    info.colour = Colour::cmyk;
  } else if (info.bands >= 3) {
    info.colour = Colour::rgb;
  }
  if (inspected.inspection.frames_need_alpha) {
    info.bands = colour_bands(info.colour) + 1;
  }
  // In the formats of the table of loaders, a band after the colour can only be alpha.
  if (info.bands > colour_bands(info.colour)) {
    info.alpha = Alpha{info.bands - 1, inspected.inspection.has_associated_alpha};
  }
  return info;
}

/// Decodes a metadata block that ImageMagick or Exiv2 stored as PNG text: its kind, its length and
/// then hex digits, each starting on a new line.
std::string png_raw_profile(VipsImage* image, std::string_view kind) {
  const std::unique_ptr<char*, void (*)(char**)> names(vips_image_get_fields(image), g_strfreev);
  const std::string ending = fmt::format("-Raw profile type {}", kind);
  std::string text;
  for (char** name = names.get(); *name != nullptr; ++name) {
    text = std::string_view(*name).ends_with(ending) ? text_field(image, *name) : text;
  }
  std::string digits(part_of(text, text.find('\n', text.find('\n', 1) + 1)));
  std::erase_if(digits, [](char letter) { return g_ascii_xdigit_value(letter) < 0; });
  std::string bytes;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2) {
    bytes += pack(16 * g_ascii_xdigit_value(digits[at]) + g_ascii_xdigit_value(digits[at + 1]), 1);
  }
  return bytes;
}

/// Finds a metadata block: the one that inspection found, or else libvips' `field`, or else a PNG's
/// text of that `kind`.
std::string find_block(const Blob& inspected, VipsImage* image, const char* field,
                       std::string_view kind) {
  const std::string_view block = inspected.empty() ? blob_field(image, field) : inspected.text();
  return block.empty() ? png_raw_profile(image, kind) : std::string(block);
}

/// Whether EXIF's resolution replaces the format's own. It does if the format's has no unit, or if
/// EXIF states the same value more exactly.
bool exif_resolution_counts(const Resolution& own, const std::optional<Resolution>& exif) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 0.5; };
  return exif && (own.unit == ResolutionUnit::none ||
                  (own.unit == exif->unit && is_near(own.across, exif->across) &&
                   is_near(own.down, exif->down)));
}

/// Returns false if damaged tags were left out.
bool read_exif_block(std::string_view block, ImageInfo& info) {
  Metadata& metadata = info.metadata;
  block.remove_prefix(block.starts_with(exif_signature) ? exif_signature.size() : 0);
  const std::optional<Resolution> own = metadata.resolution;
  const IfdReader reader(block);
  read_exif(Ifd(reader), info);
  if (own && !exif_resolution_counts(*own, metadata.resolution)) {
    metadata.set_resolution(*own);
  }
  return !reader.met_damage();
}

void read_profile(const Inspection& inspection, VipsImage* image, ImageInfo& info) {
  info.icc_profile = Blob(blob_field(image, VIPS_META_ICC_NAME));
  const bool is_usable = !info.icc_profile.empty() && fitting_profile(info) == info.icc_profile;
  if (inspection.make_profile) {
    const Blob embedded = std::exchange(info.icc_profile, inspection.make_profile(info.colour));
    info.revision = info.icc_profile == embedded ? info.revision : Revision::second;
  }
  PngChunks& png = info.metadata.png;
  if (!is_usable || info.icc_profile.empty()) {
    std::erase_if(png.colour, [](const PngChunk& chunk) { return chunk.type == "iCCP"; });
  }
  png.colour_profile = png.colour.empty() ? Blob() : info.icc_profile;
}

void read_plane_metadata(const InspectedFile& inspected, VipsImage* image, Header& header) {
  Metadata& metadata = header.info.metadata = inspected.inspection.metadata;
  header.unread_metadata = inspected.inspection.unread_metadata;
  if (!inspected.reads_indices) {
    metadata.palette.clear();
    metadata.png.palette_alpha = {};
  }
  read_profile(inspected.inspection, image, header.info);
  const Revision revision = header.info.revision;
  metadata.xmp = Blob(find_block(metadata.xmp, image, VIPS_META_XMP_NAME, "xmp"));
  metadata.iptc = iptc_records(find_block({}, image, VIPS_META_IPTC_NAME, "iptc"));
  read_exif_metadata(
      find_block(std::exchange(metadata.exif, {}), image, VIPS_META_EXIF_NAME, "exif"), header);
  if (inspected.loader.applies_orientation) {
    metadata.orientation = 1;
    header.info.revision = revision;
  }
}

/// Estimates the memory of one reader. The figures come from measuring resident memory.
std::int64_t reader_bytes(const InspectedFile& inspected, VipsImage* image, const ImageInfo& info) {
  constexpr std::int64_t cached_rows = 528;
  constexpr std::int64_t codec_rows = 48;
  const Loader& loader = inspected.loader;
  const auto [width, height] = info.size;
  const std::int64_t row_bytes = width * info.pixel_bytes();
  const std::int64_t rows = std::min(height, cached_rows) + codec_rows + 3 * rows_per_block(info);
  std::int64_t bytes = loader.fixed_bytes + rows * row_bytes;

  const std::int64_t samples = width * height * info.bands;
  if (inspected.inspection.frame_count ||
      (loader.open_frames != nullptr && number_field(image, VIPS_META_N_PAGES).value_or(1) > 1)) {
    bytes += 4 * height * row_bytes;  // The canvas, an earlier copy of it, and the next frame.
  }
  if (loader.held_bytes_per_sample > 0) {
    bytes += samples * loader.held_bytes_per_sample + 2 * inspected.file.size_bytes();
  } else if (number_field(image, "jpeg-multiscan").value_or(0) != 0) {
    bytes += samples * 2;  // A progressive JPEG's coefficients.
  } else if (number_field(image, "interlaced").value_or(0) != 0) {
    bytes += height * row_bytes;
  }
  return bytes;
}

/// Takes the `wanted` bands of each pixel, and maps 0 and `loaded_white` to `black` and `white`.
struct SampleMap {
  int loaded_bands = 0;
  std::vector<int> wanted;
  double loaded_white = 0;
  double black = 0;
  double white = 0;
};

template <typename Sample>
PixelFunction mapping_function(const SampleMap& map) {
  std::vector<Sample> table(std::size_t{std::numeric_limits<Sample>::max()} + 1);
  for (std::size_t value = 0; value < table.size(); ++value) {
    const double fraction = std::min(static_cast<double>(value) / map.loaded_white, 1.0);
    table[value] = static_cast<Sample>(std::lround(std::lerp(map.black, map.white, fraction)));
  }
  return [map, table = std::move(table)](const std::byte* from, std::byte* to, std::int64_t count) {
    for (; count > 0; --count, from += map.loaded_bands * sizeof(Sample)) {
      for (const int band : map.wanted) {
        Sample sample = 0;
        std::memcpy(&sample, from + band * sizeof(Sample), sizeof(Sample));
        std::memcpy(to, &table[sample], sizeof(Sample));
        to += sizeof(Sample);
      }
    }
  };
}

/// Sets the final bands of `info`, and returns the index of each among the bands that libvips
/// loads.
std::vector<int> choose_bands(const InspectedFile& inspected, ImageInfo& info) {
  const int loaded_colours = colour_bands(info.colour);
  const int colours =
      inspected.reads_indices ? 1 : inspected.inspection.colour_bands.value_or(loaded_colours);
  std::vector<int> wanted(colours);
  if (colours == loaded_colours) {
    std::iota(wanted.begin(), wanted.end(), 0);
  } else {
    info.colour = colours == 1 ? Colour::grey : Colour::rgb;
  }
  if (inspected.reads_indices) {
    info.alpha.reset();
  } else if (info.alpha) {
    wanted.push_back(std::exchange(info.alpha->band, colours));
  }
  info.bands = static_cast<int>(wanted.size());
  return wanted;
}

}  // namespace

void read_exif_metadata(std::string_view exif, Header& header) {
  if (exif.empty()) {
    read_xmp_orientation(header.info);
  } else if (!read_exif_block(exif, header.info)) {
    header.unread_metadata.emplace_back("damaged EXIF");
  }
}

Header describe_plane(const InspectedFile& inspected, VipsImage* image) {
  Header header{.info = describe_samples(inspected, image),
                .format = std::string(inspected.loader.name)};
  const ImageInfo& info = header.info;
  check_limits(inspected.file, info);
  header.layout = {.grid = {info.size, {info.size.width, rows_per_block(info)}},
                   .sequential = true,
                   .worker_bytes = reader_bytes(inspected, image, info),
                   .is_compressed = true};
  read_plane_metadata(inspected, image, header);
  return header;
}

std::optional<Depth> depth_of(const InspectedFile& inspected, VipsImage* image) {
  if (inspected.loader.name != "HEIF") {
    return inspected.inspection.depth;
  }
  // libvips shifts a HEIF's samples to the top of 16 bits. Version 8.15 renamed the field.
  const int bits = number_field(image, "bits-per-sample")
                       .value_or(number_field(image, "heif-bitdepth").value_or(8));
  if (bits <= 8 || bits >= 16) {
    return std::nullopt;
  }
  Depth depth = Depth::stretched(bits);
  depth.loaded_white = std::ldexp(depth.stored_white, 16 - bits);
  return depth;
}

std::unique_ptr<BlockSource> with_samples_for(ImageKind kind, std::unique_ptr<BlockSource> loaded,
                                              const InspectedFile& inspected,
                                              const std::optional<Depth>& depth) {
  ImageInfo info = loaded->header().info;
  SampleMap map{.loaded_bands = info.bands, .loaded_white = info.white, .white = info.white};
  map.wanted = choose_bands(inspected, info);
  if (depth) {
    const bool is_picture = kind == ImageKind::picture;
    map.loaded_white = depth->loaded_white;
    map.white = info.white = is_picture ? depth->picture_white : depth->stored_white;
    if (depth->is_inverted && !is_picture) {
      std::swap(map.black, map.white);
      info.metadata.palette = {{UINT16_MAX, UINT16_MAX, UINT16_MAX}, {0, 0, 0}};
    }
    if (is_picture && inspected.loader.name == "HEIF") {
      info.revision = Revision::second;
    }
  }
  if (info.bands == map.loaded_bands && map.white == map.loaded_white) {
    return loaded;
  }
  return converted(std::move(loaded), info,
                   info.type == SampleType::uint8 ? mapping_function<std::uint8_t>(map)
                                                  : mapping_function<std::uint16_t>(map));
}

}  // namespace millrace::formats::vips
