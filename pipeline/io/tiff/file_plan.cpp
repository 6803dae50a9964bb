#include "io/tiff/file_plan.hpp"

#include <tiff.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "io/image_rules.hpp"
#include "io/tiff/directory.hpp"
#include "io/tiff/metadata_tags.hpp"
#include "io/tiff/sample_format.hpp"
#include "io/tiff/storage.hpp"

namespace millrace::io::tiff {
namespace {

constexpr std::int64_t tile_step_px = 16;

const Encoding* encoding_for(Compression compression) {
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
      break;
  }
  return nullptr;
}

int choose_level(const std::string& name, const Encoding* encoding, std::optional<int> level) {
  if (!level) {
    return encoding ? encoding->default_level : 0;
  }
  if (encoding == nullptr || encoding->highest_level == 0) {
    fail(ErrorKind::job,
         "{}: compression {} has no levels; remove compression_level, or use deflate or zstd", name,
         encoding ? encoding->name : "none");
  }
  if (*level < 1 || *level > encoding->highest_level) {
    fail(ErrorKind::job, "{}: compression_level is {}; {} takes 1 to {}", name, *level,
         encoding->name, encoding->highest_level);
  }
  return *level;
}

/// 512 pixels, but no more than covers the image, and less where hundreds of bands would make a
/// single tile fill a modest budget.
Size default_tile(const ImageInfo& info) {
  const auto tile_of = [&](std::int64_t side_px) {
    return Size{std::min(side_px, round_up(info.size.width, tile_step_px)),
                std::min(side_px, round_up(info.size.height, tile_step_px))};
  };
  std::int64_t side_px = 512;
  while (tile_of(side_px).area() * info.pixel_bytes() > 16 * mib) {
    side_px /= 2;
  }
  return tile_of(side_px);
}

Size choose_segment(const std::string& name, const ImageInfo& info,
                    std::optional<std::int64_t> tile_px) {
  if (!tile_px) {
    return default_tile(info);
  }
  const std::int64_t side_px = *tile_px;
  if (side_px == 0) {
    return {info.size.width, rows_per_block(info)};
  }
  if (side_px < 0 || side_px % tile_step_px != 0) {
    fail(ErrorKind::job, "{}: tile is {}; it must be a multiple of {}, or 0 for strips", name,
         side_px, tile_step_px);
  }
  if (side_px > max_tile_bytes / info.pixel_bytes() / side_px) {
    fail(ErrorKind::job, "{}: a tile of {} pixels would hold more than {}; set a smaller tile",
         name, side_px, format_bytes(max_tile_bytes));
  }
  return {side_px, side_px};
}

/// Whether the file could pass 4 GiB, if nothing in it compressed.
bool needs_big_tiff(const FilePlan& plan) {
  constexpr std::int64_t table_entry_bytes = 8;
  constexpr std::int64_t other_tags_bytes = 64 * kib;
  const std::int64_t worst_block_bytes =
      plan.encoding ? plan.encoding->worst_bytes(plan.block_bytes()) : plan.block_bytes();
  return plan.grid.count() * (worst_block_bytes + table_entry_bytes) +
             std::ssize(plan.info.icc_profile) + other_tags_bytes >
         UINT32_MAX;
}

std::uint16_t photometric_of(Colour colour) {
  if (colour == Colour::grey) {
    return PHOTOMETRIC_MINISBLACK;
  }
  return colour == Colour::rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_SEPARATED;
}

void set_band_tags(Directory& directory, const ImageInfo& info) {
  using Shorts = std::vector<std::uint16_t>;
  const SampleTraits& sample = traits(info.type);
  directory.set_shorts(TIFFTAG_SAMPLESPERPIXEL, {static_cast<std::uint16_t>(info.bands)});
  directory.set_shorts(TIFFTAG_BITSPERSAMPLE,
                       Shorts(info.bands, static_cast<std::uint16_t>(8 * sample.bytes)));
  directory.set_shorts(TIFFTAG_SAMPLEFORMAT, Shorts(info.bands, sample_format(sample)));
  directory.set_shorts(TIFFTAG_PLANARCONFIG, {PLANARCONFIG_CONTIG});
  directory.set_shorts(TIFFTAG_PHOTOMETRIC, {photometric_of(info.colour)});

  const int first_extra = colour_bands(info.colour);
  Shorts extras(info.bands - first_extra, EXTRASAMPLE_UNSPECIFIED);
  if (info.alpha) {
    extras.at(info.alpha->band - first_extra) =
        info.alpha->associated ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
  }
  if (!extras.empty()) {
    directory.set_shorts(TIFFTAG_EXTRASAMPLES, extras);
  }
}

}  // namespace

FilePlan plan_file(const std::filesystem::path& path, const ImageInfo& info,
                   const OutputFormat& format) {
  ensure(info.bands >= colour_bands(info.colour), "an image has the bands of its colour");
  const std::string name = path.string();
  if (format.quality) {
    fail(ErrorKind::job, "{}: a TIFF is lossless and takes no quality; remove it, or write a .jpg",
         name);
  }
  FilePlan plan{.info = info, .tiled = format.tile_px != 0};
  plan.grid = {info.size, choose_segment(name, info, format.tile_px)};
  constexpr std::int64_t max_blocks = std::int64_t{1} << 26;
  if (plan.grid.count() > max_blocks) {
    fail(ErrorKind::job, "{}: it would have {} tiles, and the limit is {}; set a larger tile", name,
         plan.grid.count(), max_blocks);
  }
  plan.encoding = encoding_for(format.compression.value_or(Compression::deflate));
  plan.level = choose_level(name, plan.encoding, format.compression_level);
  const SampleTraits& sample = traits(info.type);
  plan.rows = {plan.grid.block.width, info.bands, sample.bytes};
  if (plan.encoding) {
    plan.rows.predictor = sample.is_float ? Predictor::floating_point : Predictor::horizontal;
  }
  plan.big = needs_big_tiff(plan);
  return plan;
}

std::vector<std::byte> file_start(const FilePlan& plan, std::span<const std::int64_t> offsets,
                                  std::span<const std::int64_t> lengths) {
  Directory directory(plan.big);
  directory.set_long(TIFFTAG_IMAGEWIDTH, plan.info.size.width);
  directory.set_long(TIFFTAG_IMAGELENGTH, plan.info.size.height);
  set_band_tags(directory, plan.info);
  set_level_tags(directory, plan.info);
  set_metadata_tags(directory, plan.info);
  if (plan.encoding) {
    directory.set_shorts(TIFFTAG_COMPRESSION, {plan.encoding->tag_value});
    directory.set_shorts(TIFFTAG_PREDICTOR, {static_cast<std::uint16_t>(plan.rows.predictor)});
  } else {
    directory.set_shorts(TIFFTAG_COMPRESSION, {COMPRESSION_NONE});
  }
  if (plan.tiled) {
    directory.set_long(TIFFTAG_TILEWIDTH, plan.grid.block.width);
    directory.set_long(TIFFTAG_TILELENGTH, plan.grid.block.height);
  } else {
    directory.set_long(TIFFTAG_ROWSPERSTRIP, plan.grid.block.height);
  }
  directory.set_offsets(plan.tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, offsets);
  directory.set_offsets(plan.tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, lengths);
  const std::int64_t offset = std::ssize(file_header(plan.big, 0));
  std::vector<std::byte> bytes = file_header(plan.big, offset);
  std::ranges::copy(directory.serialise(offset), std::back_inserter(bytes));
  return bytes;
}

}  // namespace millrace::io::tiff
