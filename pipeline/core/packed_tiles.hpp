#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/codecs.hpp"

// A device that encodes a chunk returns a packed buffer: an index, followed by the bytes of each
// tile in row-major order. Each tile starts at a multiple of four bytes. A deflated tile is a zlib
// stream, and a JPEG tile is its JpegHuffmanTables followed by its entropy-coded data. With gzip,
// each band of a tile counts as a tile.
namespace millrace {

struct PackedTile {
  std::int64_t offset = 0;  ///< In bytes, from the start of the packed buffer.
  std::int64_t bytes = 0;
  /// The bytes are the whole tile, after any predictor, which the host is left to compress.
  bool for_host = false;

  bool operator==(const PackedTile&) const = default;
};

std::int64_t index_bytes(std::int64_t tiles);

/// Parses the index at the start of `packed`, which must hold at least index_bytes(tiles).
std::vector<PackedTile> read_index(std::span<const std::byte> packed, std::int64_t tiles);

/// The used length of a packed buffer, up to the end of its last tile.
std::int64_t packed_bytes(std::span<const PackedTile> index);

}  // namespace millrace
