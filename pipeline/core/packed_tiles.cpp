#include "core/packed_tiles.hpp"

#include <cstring>

#include "core/error.hpp"

namespace millrace {
namespace {

/// The layout must match `Entry` in kernels/codecs/packed_tiles.cl.
struct IndexEntry {
  std::uint32_t offset;
  std::uint32_t bytes;
  std::uint32_t for_host;
};

}  // namespace

std::int64_t index_bytes(std::int64_t tiles) {
  return tiles * std::int64_t{sizeof(IndexEntry)};
}

std::vector<PackedTile> read_index(std::span<const std::byte> packed, std::int64_t tiles) {
  ensure(std::ssize(packed) >= index_bytes(tiles), "a packed buffer holds its index");
  std::vector<PackedTile> index;
  index.reserve(tiles);
  std::int64_t end = index_bytes(tiles);
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    IndexEntry entry{};
    std::memcpy(&entry, packed.data() + index_bytes(tile), sizeof(entry));
    ensure(entry.offset == round_up(end, 4) && entry.bytes > 0, "packed tiles lie back to back");
    index.push_back({entry.offset, entry.bytes, entry.for_host != 0});
    end = index.back().offset + index.back().bytes;
  }
  return index;
}

std::int64_t packed_bytes(std::span<const PackedTile> index) {
  return index.empty() ? 0 : index.back().offset + index.back().bytes;
}

}  // namespace millrace
