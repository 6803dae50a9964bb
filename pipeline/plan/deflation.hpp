#pragma once

#include <cstdint>
#include <vector>

#include "core/packed_tiles.hpp"
#include "core/units.hpp"

// The sizes of deflate on the device.
namespace millrace::plan {

/// So many of a tile's bytes share a Huffman table, and a work-group.
constexpr std::int64_t deflate_block_bytes = 32 * kib;
/// What the kernels note about each such block.
constexpr std::int64_t deflate_record_bytes = 336;
constexpr std::int64_t most_deflate_items = 256;

struct DeflateBuffers {
  std::vector<std::int64_t> scratch;  ///< The predicted tiles, and the records of their blocks.
  std::int64_t packed_bytes = 0;      ///< If nothing compresses.
};

std::int64_t deflate_blocks_per_tile(const TileFormat& format);
/// No tile's stream is longer.
std::int64_t worst_stream_bytes(const TileFormat& format);

/// They also serve any chunk with fewer tiles.
DeflateBuffers deflate_buffers(const TileFormat& format, Size chunk);

/// Whether the tiles are TIFF's, with sides that are multiples of 16, and 32 bits index the chunk.
bool can_deflate(const TileFormat& format, Size chunk);

}  // namespace millrace::plan
