#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/jpeg_scan.hpp"
#include "core/packed_tiles.hpp"
#include "core/units.hpp"
#include "plan/limits.hpp"
#include "plan/work.hpp"

// Which writes the device encodes, and the buffers that this needs.
namespace millrace::plan {

/// The bytes of a tile that share one Huffman table and one work-group.
constexpr std::int64_t deflate_block_bytes = 32 * kib;
/// The size of the record that the kernels keep for each deflate block.
constexpr std::int64_t deflate_record_bytes = 336;
/// The sizes of what the kernels keep for each JPEG block of 8x8 samples, and for each JPEG tile.
constexpr std::int64_t jpeg_block_record_bytes = 136;
constexpr std::int64_t jpeg_tile_record_bytes = 8 + sizeof(JpegHuffmanTables);
/// The largest work-group of any codec.
constexpr std::int64_t most_codec_items = 256;

struct EncoderBuffers {
  /// For deflate, the predicted tiles and the records of their blocks. For JPEG, the records of the
  /// blocks and of the tiles, the codes before they are stuffed, and the JpegScan.
  std::vector<std::int64_t> scratch;
  std::int64_t packed_bytes = 0;  ///< The size of the packed buffer if nothing compresses.
};

std::int64_t deflate_blocks_per_tile(const TileFormat& format);
/// The blocks of 8x8 samples in a JPEG tile.
std::int64_t jpeg_blocks_per_tile(const TileFormat& format);
/// An upper bound on a tile's length in the packed buffer.
std::int64_t worst_stream_bytes(const TileFormat& format);

/// Returns the buffers for a chunk, which also suit any chunk with fewer tiles.
EncoderBuffers encoder_buffers(const TileFormat& format, Size chunk);

/// Whether the kernels can take such tiles, and 32 bits index the chunk.
bool can_encode(const TileFormat& format, Size chunk);

/// The rate at which one core encodes a store, roughly.
double host_encoding_bytes_per_s(const Store& store);

/// Whether a GPU should encode a store if the job leaves the choice open. That is so unless the
/// store is a small JPEG: even one tile takes the host longer to deflate than the device.
bool device_encodes_sooner(const Store& store, const Limits& limits);

/// A write whose tiles the device encodes. Its download is a packed buffer, and its samples stay
/// in a buffer of their own.
struct EncodedWrite {
  std::size_t write = 0;  ///< Indexes Pass::writes.
  int halvings = 0;
  TileFormat format;
  bool sift = false;  ///< Tiles that the host would deflate much smaller are left to the host.
  std::int64_t samples_bytes = 0;
  EncoderBuffers buffers;
};

/// Returns the writes that ask for the device, and whose tiles no chunk of this size splits.
std::vector<EncodedWrite> encoded_writes(const Pass& pass, const std::vector<Store>& stores,
                                         Size chunk);

}  // namespace millrace::plan
