#include "formats/tiff/plane_plan.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "core/error.hpp"
#include "core/units.hpp"
#include "formats/dataset.hpp"
#include "formats/jpeg/encoder.hpp"
#include "formats/tiff/pixel_format.hpp"
#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t tile_multiple_px = 16;
constexpr std::int64_t longest_jpeg_side_px = 65'500;

std::string_view compression_name(const Coding& coding) {
  if (coding.encoding() != nullptr) {
    return coding.encoding()->name;
  }
  if (coding.compression == Compression::none) {
    return "none";
  }
  return coding.compression == Compression::jpeg ? "jpeg" : "g4";
}

int choose_level(const std::string& name, const Coding& coding, const OutputFormat& format) {
  const Encoding* encoding = coding.encoding();
  const std::optional<int> level = format.compression_level;
  if (format.quality && coding.compression != Compression::jpeg) {
    fail(ErrorKind::job,
         "{}: compression {} is lossless and takes no quality; remove it, or use compression: jpeg",
         name, compression_name(coding));
  }
  if (!level) {
    return encoding ? encoding->default_level : format.quality.value_or(90);
  }
  if (encoding == nullptr || encoding->highest_level == 0) {
    fail(ErrorKind::job,
         "{}: compression {} has no levels; remove compression_level, or use deflate or zstd", name,
         compression_name(coding));
  }
  if (*level < 1 || *level > encoding->highest_level) {
    fail(ErrorKind::job, "{}: compression_level is {}; {} takes 1 to {}", name, *level,
         encoding->name, encoding->highest_level);
  }
  return *level;
}

/// The default tile has a side of 512 pixels, or less if hundreds of bands would make one tile fill
/// a modest budget. Viewers expect a pyramid's tiles to be square. Other tiles are no larger than
/// needed to cover the image.
Size default_tile(const ImageInfo& info, Layout layout) {
  const Size covering{round_up(info.size.width, tile_multiple_px),
                      round_up(info.size.height, tile_multiple_px)};
  const auto tile_of = [&](std::int64_t side_px) {
    return layout == Layout::plain ? smaller({side_px, side_px}, covering) : Size{side_px, side_px};
  };
  std::int64_t side_px = 512;
  while (tile_of(side_px).area() * info.pixel_bytes() > 16 * mib) {
    side_px /= 2;
  }
  return tile_of(side_px);
}

Size choose_strip(const std::string& name, const ImageInfo& info, const OutputFormat& format) {
  if (format.layout == Layout::cog || format.layout == Layout::pyramid) {
    fail(ErrorKind::job, "{}: tile is 0, but a layout with levels needs tiles; remove one of them",
         name);
  }
  const std::int64_t multiple = format.compression == Compression::jpeg ? tile_multiple_px : 1;
  return {info.size.width, std::min(round_up(rows_per_block(info), multiple), info.size.height)};
}

Size choose_segment(const std::string& name, const ImageInfo& info, const OutputFormat& format) {
  if (!format.tile_px) {
    return default_tile(info, format.layout);
  }
  const std::int64_t side_px = *format.tile_px;
  if (side_px == 0) {
    return choose_strip(name, info, format);
  }
  if (side_px < 0 || side_px % tile_multiple_px != 0) {
    fail(ErrorKind::job, "{}: tile is {}; it must be a multiple of {}, or 0 for strips", name,
         side_px, tile_multiple_px);
  }
  if (side_px > max_tile_bytes / info.pixel_bytes() / side_px) {
    fail(ErrorKind::job, "{}: a tile of {} pixels would hold more than {}; set a smaller tile",
         name, side_px, format_bytes(max_tile_bytes));
  }
  return {side_px, side_px};
}

/// Refuses an image that JPEG or G4 cannot hold.
void check_narrow_codec(const std::string& name, const Coding& coding, const ImageInfo& info) {
  const int most_bands = coding.is_bilevel ? 1 : 4;
  if (coding.type != SampleType::uint8) {
    fail(ErrorKind::job,
         "{}: compression {} holds only uint8, and the result is {}; add the stage "
         "'rescale: uint8', or use deflate",
         name, compression_name(coding), traits(coding.type).name);
  }
  if (coding.bands > most_bands) {
    fail(ErrorKind::job,
         "{}: the result has {} bands, and compression {} holds at most {}; choose some with a "
         "bands stage, or use deflate",
         name, coding.bands, compression_name(coding), most_bands);
  }
  if (!info.metadata.palette.empty()) {
    fail(ErrorKind::job, "{}: compression {} would change the indices of a palette; use deflate",
         name, compression_name(coding));
  }
  if (!coding.is_bilevel &&
      std::max(coding.segment.width, coding.segment.height) > longest_jpeg_side_px) {
    fail(ErrorKind::job, "{}: a JPEG strip is at most {} pixels wide; write tiles", name,
         longest_jpeg_side_px);
  }
}

std::uint16_t compression_tag(const Coding& coding) {
  if (coding.encoding() != nullptr) {
    return coding.encoding()->tag_value;
  }
  if (coding.compression == Compression::none) {
    return COMPRESSION_NONE;
  }
  return coding.compression == Compression::jpeg ? COMPRESSION_JPEG : COMPRESSION_CCITTFAX4;
}

/// Chooses the coding of directories that each hold `bands` of the image's bands. Throws
/// ErrorKind::job, naming the output `name`, if a TIFF cannot meet `format`.
Coding choose_coding(const std::string& name, const ImageInfo& info, int bands,
                     const OutputFormat& format) {
  const Compression compression = format.compression.value_or(Compression::deflate);
  if (compression == Compression::blosc) {
    fail(ErrorKind::job, "{}: compression blosc is only for a .zarr", name);
  }
  const bool is_jpeg = compression == Compression::jpeg;
  Coding coding{.compression = compression,
                .tiled = format.tile_px != 0,
                .segment = choose_segment(name, info, format),
                .bands = bands,
                .type = info.type,
                .is_bilevel = compression == Compression::g4,
                .is_ycbcr = is_jpeg && info.colour == Colour::rgb && info.bands == 3,
                .predicts = format.predictor.value_or(true),
                .set_bit = static_cast<std::uint8_t>(info.white == 1 ? 1 : 255)};
  if (format.predictor.value_or(false) && coding.encoding() == nullptr) {
    fail(ErrorKind::job, "{}: compression {} takes no predictor; remove it, or use deflate", name,
         compression_name(coding));
  }
  coding.level = choose_level(name, coding, format);
  if (is_jpeg || coding.is_bilevel) {
    check_narrow_codec(name, coding, info);
  }
  return coding;
}

/// The coding of the mask that goes with `pixels`.
Coding mask_coding(const Coding& pixels) {
  return {.level = deflate_encoding.default_level,
          .tiled = pixels.tiled,
          .segment = pixels.segment,
          .is_bilevel = true};
}

}  // namespace

const Encoding* Coding::encoding() const {
  switch (compression) {
    case Compression::deflate:
      return &deflate_encoding;
    case Compression::zstd:
      return &zstd_encoding;
    case Compression::lzw:
      return &lzw_encoding;
    case Compression::none:
    case Compression::jpeg:
    case Compression::g4:
    case Compression::blosc:
      break;
  }
  return nullptr;
}

std::optional<JpegSettings> Coding::jpeg() const {
  return compression == Compression::jpeg
             ? std::optional(jpeg::settings_for(level, is_ycbcr, false))
             : std::nullopt;
}

RowFormat Coding::rows() const {
  if (is_bilevel) {
    return {divide_up(segment.width, 8)};
  }
  RowFormat format{segment.width, bands, traits(type).bytes};
  if (encoding() != nullptr && predicts) {
    format.predictor = traits(type).is_float ? Predictor::floating_point : Predictor::horizontal;
  }
  return format;
}

std::int64_t Coding::worst_bytes() const {
  if (compression == Compression::jpeg) {
    return jpeg::Encoder::worst_bytes(segment, bands);
  }
  if (compression == Compression::g4) {
    // A change of colour costs at most Group 4's 7-bit vertical code and its 4-bit pass code.
    return 11 * segment_bytes() + 4 * segment.height + 8;
  }
  return encoding() ? encoding()->worst_bytes(segment_bytes()) : segment_bytes();
}

void Coding::set_tags(IfdWriter& directory) const {
  using Shorts = std::vector<std::uint16_t>;
  const SampleTraits& sample = traits(type);
  directory.set_shorts(TIFFTAG_SAMPLESPERPIXEL, {static_cast<std::uint16_t>(bands)});
  directory.set_shorts(TIFFTAG_BITSPERSAMPLE, Shorts(bands, static_cast<std::uint16_t>(bits())));
  directory.set_shorts(TIFFTAG_SAMPLEFORMAT, Shorts(bands, sample_format(sample)));
  directory.set_shorts(TIFFTAG_PLANARCONFIG, {PLANARCONFIG_CONTIG});
  directory.set_shorts(TIFFTAG_COMPRESSION, {compression_tag(*this)});
  if (rows().predictor != Predictor::none) {
    directory.set_shorts(TIFFTAG_PREDICTOR, {static_cast<std::uint16_t>(rows().predictor)});
  }
  if (is_ycbcr) {
    constexpr std::array<std::uint32_t, 12> full_range{0,   1, 255, 1, 128, 1,
                                                       255, 1, 128, 1, 255, 1};
    directory.set_shorts(TIFFTAG_YCBCRSUBSAMPLING,
                         Shorts(2, static_cast<std::uint16_t>(jpeg().value().subsampling)));
    directory.set_values(TIFFTAG_REFERENCEBLACKWHITE, TIFF_RATIONAL,
                         std::as_bytes(std::span(full_range)));
  }
  if (tiled) {
    directory.set_long(TIFFTAG_TILEWIDTH, segment.width);
    directory.set_long(TIFFTAG_TILELENGTH, segment.height);
  } else {
    directory.set_long(TIFFTAG_ROWSPERSTRIP, segment.height);
  }
}

std::vector<Layer> PlanePlan::layers() const {
  std::vector<Layer> all;
  for (int level = 0; level < levels; ++level) {
    all.push_back({level});
    if (has_mask) {
      all.push_back({level, true});
    }
  }
  return all;
}

std::int64_t PlanePlan::worst_bytes() const {
  // Each segment has two table entries, and a COG repeats its length and its last bytes.
  constexpr std::int64_t bytes_beside_segment = 24;
  std::int64_t bytes = 0;
  for (const Layer layer : layers()) {
    bytes += channels_of(layer) * grid(layer).count() *
             (coding(layer).worst_bytes() + bytes_beside_segment);
  }
  return bytes;
}

PlanePlan plan_plane(const std::string& name, const ImageInfo& info, const OutputFormat& format) {
  ensure(info.bands >= colour_bands(info.colour), "an image has the bands of its colour");
  const bool is_ome = format.layout == Layout::ome;
  PlanePlan plan{.info = info, .layout = format.layout, .has_mask = info.masked};
  const bool has_pages =
      is_ome ? has_a_page_for_each_band(info) : keeps_channel_pages(info, format);
  plan.channels = has_pages ? info.bands : 1;
  plan.pixels = choose_coding(name, info, info.bands / plan.channels, format);
  plan.mask = mask_coding(plan.pixels);

  constexpr std::int64_t max_segments = std::int64_t{1} << 26;
  if (const std::int64_t segments = plan.grid({}).count() * plan.channels;
      segments > max_segments) {
    fail(ErrorKind::job, "{}: it would have {} tiles, and the limit is {}; set a larger tile", name,
         segments, max_segments);
  }
  if (format.layout != Layout::plain && plan.pixels.tiled) {
    while (plan.grid({plan.levels - 1}).count() > 1) {
      ++plan.levels;
    }
  }
  return plan;
}

bool has_a_page_for_each_band(const ImageInfo& info) {
  return info.colour == Colour::grey && !info.alpha;
}

bool keeps_channel_pages(const ImageInfo& info, const OutputFormat& format) {
  return info.metadata.has_channel_pages && info.bands > 1 && has_a_page_for_each_band(info) &&
         format.layout == Layout::plain && format.is_one_array && !info.masked &&
         info.metadata.georeferencing.empty();
}

std::vector<SegmentTable> segment_tables_of(const PlanePlan& plan) {
  std::vector<Layer> layers = plan.layers();
  std::ranges::sort(layers, {}, [](Layer layer) {
    return std::tuple(layer.level > 0, layer.is_mask, layer.level);
  });
  std::vector<SegmentTable> tables;
  for (int channel = 0; channel < plan.channels; ++channel) {
    for (const Layer layer : layers) {
      if (channel < plan.channels_of(layer)) {
        const std::vector<std::int64_t> zeros(plan.grid(layer).count());
        tables.push_back({layer, channel, zeros, zeros});
      }
    }
  }
  return tables;
}

}  // namespace millrace::formats::tiff
