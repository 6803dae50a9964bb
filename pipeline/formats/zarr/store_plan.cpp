#include "formats/zarr/store_plan.hpp"

#include <algorithm>

namespace millrace::formats::zarr {
namespace {

void choose_codec(const std::string& name, const OutputFormat& format, StorePlan& plan) {
  const Compression compression = format.compression.value_or(Compression::blosc);
  int highest_level = 9;
  if (compression == Compression::blosc) {
    plan.codec = Codec::blosc;
  } else if (compression == Compression::deflate) {
    plan.codec = Codec::gzip;
  } else if (compression == Compression::zstd) {
    plan.codec = Codec::zstd;
    highest_level = zstd_encoding.highest_level;
  } else if (compression != Compression::none) {
    fail(ErrorKind::job, "{}: a Zarr store's compression is blosc, zstd, deflate or none", name);
  }
  plan.level = format.compression_level.value_or(1);
  if (format.compression_level && (!plan.codec || plan.level < 1 || plan.level > highest_level)) {
    fail(ErrorKind::job, "{}: compression_level is {}, but this compression takes {}", name,
         plan.level, plan.codec ? fmt::format("1 to {}", highest_level) : "none");
  }
}

void choose_chunks(const std::string& name, const OutputFormat& format, StorePlan& plan) {
  std::int64_t side_px = 512;
  while (side_px * side_px * plan.info.pixel_bytes() > 16 * mib) {
    side_px /= 2;
  }
  side_px = format.tile_px.value_or(side_px);
  if (side_px == 0) {
    fail(ErrorKind::job, "{}: tile is 0, but a Zarr store has no strips", name);
  }
  plan.tile = smaller({side_px, side_px}, plan.info.size);
  plan.depth = format.is_stack ? format.tile_z.value_or(1) : 1;
  if (plan.slice_bytes() > max_chunk_bytes / std::max<std::int64_t>(plan.depth, plan.info.bands)) {
    fail(ErrorKind::job, "{}: a chunk would hold more than {}; set a smaller tile or tile_z", name,
         format_bytes(max_chunk_bytes));
  }
  check_tile_count(name, plan.grid(0));
  if (!format.shard_px) {
    return;
  }
  constexpr std::int64_t most_tiles = 256;
  plan.shard_tiles = *format.shard_px / side_px;
  if (plan.version == 2) {
    fail(ErrorKind::job, "{}: Zarr 2 has no shards; remove shard or zarr_version", name);
  }
  if (*format.shard_px % side_px != 0 || plan.shard_tiles > most_tiles) {
    fail(ErrorKind::job,
         "{}: shard is {}; it must be a multiple of the tile, {}, of at most {} tiles", name,
         *format.shard_px, side_px, most_tiles);
  }
}

}  // namespace

StorePlan StorePlan::of(const std::string& name, const ImageInfo& info,
                        const OutputFormat& format) {
  if (format.layout == Layout::cog || format.quality || format.predictor.value_or(false) ||
      format.has_world_file) {
    fail(ErrorKind::job, "{}: a Zarr store takes no quality, predictor, world_file or layout cog",
         name);
  }
  StorePlan plan{.info = info, .version = format.zarr_version.value_or(3)};
  choose_codec(name, format, plan);
  choose_chunks(name, format, plan);
  while (format.layout != Layout::plain && plan.grid(plan.levels - 1).count() > 1) {
    ++plan.levels;
  }
  return plan;
}

BlockLayout StorePlan::layout(int reduction) const {
  const std::int64_t chunk_bytes = depth * slice_bytes();
  const bool is_as_device = codec == Codec::gzip && level == 1 && depth == 1;
  // A writer holds one chunk, both as samples and encoded.
  return {.grid = grid(reduction),
          .worker_bytes =
              chunk_bytes +
              (codec ? worst_bytes(chunk_bytes) + encoder_bytes(*codec, level, chunk_bytes) : 0),
          .is_compressed = true,
          .packed_writers = is_as_device ? 8 : 0,
          .is_gzip = is_as_device,
          .blocks_across_file = std::max<std::int64_t>(shard_tiles, 1)};
}

}  // namespace millrace::formats::zarr
