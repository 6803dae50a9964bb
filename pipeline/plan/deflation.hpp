#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/packed_tiles.hpp"
#include "core/units.hpp"
#include "plan/work.hpp"

// Which writes the device deflates, and the buffers that this needs.
namespace millrace::plan {

/// The bytes of a tile that share one Huffman table and one work-group.
constexpr std::int64_t deflate_block_bytes = 32 * kib;
/// The size of the record that the kernels keep for each deflate block.
constexpr std::int64_t deflate_record_bytes = 336;
constexpr std::int64_t most_deflate_items = 256;

struct DeflateBuffers {
  std::vector<std::int64_t> scratch;  ///< The predicted tiles, and the records of their blocks.
  std::int64_t packed_bytes = 0;      ///< The size of the packed buffer if nothing compresses.
};

std::int64_t deflate_blocks_per_tile(const TileFormat& format);
/// An upper bound on the length of a tile's stream.
std::int64_t worst_stream_bytes(const TileFormat& format);

/// Returns the buffers for a chunk, which also suit any chunk with fewer tiles.
DeflateBuffers deflate_buffers(const TileFormat& format, Size chunk);

/// Whether the tiles are TIFF's, with sides that are multiples of 16, and 32 bits index the chunk.
bool can_deflate(const TileFormat& format, Size chunk);

/// A write whose tiles the device deflates. Its download is a packed buffer, and its samples stay
/// in a buffer of their own.
struct DeflatedWrite {
  std::size_t write = 0;  ///< Indexes Pass::writes.
  int halvings = 0;
  TileFormat format;
  bool sift = false;  ///< Tiles that the host would make much smaller are left to the host.
  std::int64_t samples_bytes = 0;
  DeflateBuffers buffers;
};

/// Returns the writes that ask for the device, and whose tiles no chunk of this size splits.
std::vector<DeflatedWrite> deflated_writes(const Pass& pass, const std::vector<Store>& stores,
                                           Size chunk);

}  // namespace millrace::plan
