#include "plan/encoding.hpp"

#include <algorithm>

namespace millrace::plan {

std::int64_t deflate_blocks_per_tile(const TileFormat& format) {
  return divide_up(format.stream_bytes(), deflate_block_bytes);
}

std::int64_t jpeg_blocks_per_tile(const TileFormat& format) {
  const std::int64_t side = format.jpeg.value().subsampling;
  return divide_up(format.tile.width, 8 * side) * divide_up(format.tile.height, 8 * side) *
         (side * side + format.bands - 1);
}

std::int64_t worst_stream_bytes(const TileFormat& format) {
  if (format.jpeg) {
    return std::int64_t{sizeof(JpegHuffmanTables)} + format.tile_bytes();
  }
  const std::int64_t wrapper_bytes = format.is_gzip ? 18 : 6;
  constexpr std::int64_t stored_header_bytes = 5;
  return wrapper_bytes + format.stream_bytes() +
         stored_header_bytes * deflate_blocks_per_tile(format);
}

EncoderBuffers encoder_buffers(const TileFormat& format, Size chunk) {
  const std::int64_t tiles = format.streams_in(chunk);
  const std::int64_t packed = index_bytes(tiles) + tiles * round_up(worst_stream_bytes(format), 4);
  if (format.jpeg) {
    return {{tiles * jpeg_blocks_per_tile(format) * jpeg_block_record_bytes,
             tiles * jpeg_tile_record_bytes, tiles * round_up(format.tile_bytes(), 4),
             sizeof(JpegScan)},
            packed};
  }
  return {{tiles * format.stream_bytes(),
           tiles * deflate_blocks_per_tile(format) * deflate_record_bytes},
          packed};
}

bool can_encode(const TileFormat& format, Size chunk) {
  // The kernels' sums may pass the end of a buffer by a block or so.
  constexpr std::int64_t most_bytes = 2 * gib - mib;
  if (format.tile.area() <= 0 || chunk.area() <= 0 || chunk.area() > most_bytes) {
    return false;
  }
  // One work-group codes a whole JPEG tile, and counts its symbols in 23 bits. A launch has a row
  // of work-groups for each tile.
  constexpr std::int64_t most_jpeg_tile_bytes = 6 * mib;
  constexpr std::int64_t most_jpeg_tiles = 16'384;
  const bool suits_kernels =
      format.jpeg
          ? format.tile_bytes() <= most_jpeg_tile_bytes && format.tiles_in(chunk) <= most_jpeg_tiles
          : format.tile.width % 16 == 0 && format.tile.height % 16 == 0;
  return suits_kernels && encoder_buffers(format, chunk).packed_bytes <= most_bytes;
}

double host_encoding_bytes_per_s(const Store& store) {
  return store.layout.jpeg ? 1.5e8 : 6e7;
}

bool device_encodes_sooner(const Store& store, const Limits& limits) {
  constexpr double setting_up_s = 2e-3;
  const Grid& grid = store.layout.grid;
  const std::int64_t cores = std::min<std::int64_t>(limits.threads, grid.count());
  const double host_s = static_cast<double>(grid.image.area() * store.pixel_bytes()) /
                        (static_cast<double>(cores) * host_encoding_bytes_per_s(store));
  return !store.layout.jpeg || host_s > setting_up_s;
}

std::vector<EncodedWrite> encoded_writes(const Pass& pass, const std::vector<Store>& stores,
                                         Size chunk) {
  std::vector<EncodedWrite> writes;
  for (std::size_t index = 0; index < pass.writes.size(); ++index) {
    const Store& store = stores[pass.writes[index].store];
    const int halvings = pass.writes[index].halvings;
    const Size share = halved(chunk, halvings);
    const TileFormat format{store.layout.grid.block, store.bands, store.type, store.layout.jpeg,
                            store.layout.is_gzip};
    if (store.encoder != CodecChoice::host && store.layout.grid.is_whole_blocks(share) &&
        can_encode(format, share)) {
      writes.push_back({index, halvings, format, store.encoder == CodecChoice::automatic,
                        share.area() * store.pixel_bytes(), encoder_buffers(format, share)});
    }
  }
  return writes;
}

}  // namespace millrace::plan
