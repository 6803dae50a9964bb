#include "plan/deflation.hpp"

namespace millrace::plan {

std::int64_t deflate_blocks_per_tile(const TileFormat& format) {
  return divide_up(format.tile_bytes(), deflate_block_bytes);
}

std::int64_t worst_stream_bytes(const TileFormat& format) {
  constexpr std::int64_t zlib_bytes = 6;
  constexpr std::int64_t stored_header_bytes = 5;
  return zlib_bytes + format.tile_bytes() + stored_header_bytes * deflate_blocks_per_tile(format);
}

DeflateBuffers deflate_buffers(const TileFormat& format, Size chunk) {
  const std::int64_t tiles = format.tiles_in(chunk);
  return {.scratch = {tiles * format.tile_bytes(),
                      tiles * deflate_blocks_per_tile(format) * deflate_record_bytes},
          .packed_bytes = index_bytes(tiles) + tiles * round_up(worst_stream_bytes(format), 4)};
}

bool can_deflate(const TileFormat& format, Size chunk) {
  const auto is_tile_side = [](std::int64_t side_px) { return side_px > 0 && side_px % 16 == 0; };
  if (!is_tile_side(format.tile.width) || !is_tile_side(format.tile.height) || chunk.area() <= 0) {
    return false;
  }
  // The kernels' sums may pass the end of a buffer by a block or so.
  constexpr std::int64_t most_bytes = 2 * gib - mib;
  return chunk.area() <= most_bytes && deflate_buffers(format, chunk).packed_bytes <= most_bytes;
}

std::vector<DeflatedWrite> deflated_writes(const Pass& pass, const std::vector<Store>& stores,
                                           Size chunk) {
  std::vector<DeflatedWrite> writes;
  for (std::size_t index = 0; index < pass.writes.size(); ++index) {
    const Store& store = stores[pass.writes[index].store];
    const int halvings = pass.writes[index].halvings;
    const Size share = halved(chunk, halvings);
    const TileFormat format{store.layout.grid.block, store.bands, store.type};
    if (store.encoder != Encoder::host && store.layout.grid.is_whole_blocks(share) &&
        can_deflate(format, share)) {
      writes.push_back({index, halvings, format, store.encoder == Encoder::automatic,
                        share.area() * store.pixel_bytes(), deflate_buffers(format, share)});
    }
  }
  return writes;
}

}  // namespace millrace::plan
