#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/geometry.hpp"
#include "core/sample_type.hpp"

// A packed buffer is what a device makes of a chunk when it deflates: an index, and then the bytes
// of each tile, row by row. Each tile starts on a multiple of four bytes.
namespace millrace {

/// Integers get TIFF's predictor 2, and floats its predictor 3.
struct TileFormat {
  Size tile;
  int bands = 1;
  SampleType type = SampleType::uint8;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t tile_bytes() const { return tile.area() * pixel_bytes(); }
  /// Counting the partial ones.
  std::int64_t tiles_in(Size chunk) const {
    return divide_up(chunk.width, tile.width) * divide_up(chunk.height, tile.height);
  }
  bool operator==(const TileFormat&) const = default;
};

struct PackedTile {
  std::int64_t offset = 0;  ///< From the start of the packed buffer.
  std::int64_t bytes = 0;
  /// The bytes are not a zlib stream, but the whole tile after the predictor, still to be deflated.
  bool for_host = false;

  bool operator==(const PackedTile&) const = default;
};

std::int64_t index_bytes(std::int64_t tiles);

/// `packed` holds at least index_bytes(tiles).
std::vector<PackedTile> read_index(std::span<const std::byte> packed, std::int64_t tiles);

/// Where the last tile ends.
std::int64_t packed_bytes(std::span<const PackedTile> index);

}  // namespace millrace
