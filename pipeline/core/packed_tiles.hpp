#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/geometry.hpp"
#include "core/sample_type.hpp"

// A device that deflates a chunk returns a packed buffer: an index, followed by the bytes of each
// tile in row-major order. Each tile starts at a multiple of four bytes.
namespace millrace {

/// The tiles that a device deflates. Integer samples get TIFF predictor 2, and floats predictor 3.
struct TileFormat {
  Size tile;
  int bands = 1;
  SampleType type = SampleType::uint8;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t tile_bytes() const { return tile.area() * pixel_bytes(); }
  /// The number of tiles in a chunk, including partial tiles at its edges.
  std::int64_t tiles_in(Size chunk) const {
    return divide_up(chunk.width, tile.width) * divide_up(chunk.height, tile.height);
  }
  bool operator==(const TileFormat&) const = default;
};

struct PackedTile {
  std::int64_t offset = 0;  ///< In bytes, from the start of the packed buffer.
  std::int64_t bytes = 0;
  /// The device applied only the predictor, and left the tile for the host to deflate.
  bool for_host = false;

  bool operator==(const PackedTile&) const = default;
};

std::int64_t index_bytes(std::int64_t tiles);

/// Parses the index at the start of `packed`, which must hold at least index_bytes(tiles).
std::vector<PackedTile> read_index(std::span<const std::byte> packed, std::int64_t tiles);

/// The used length of a packed buffer, up to the end of its last tile.
std::int64_t packed_bytes(std::span<const PackedTile> index);

}  // namespace millrace
