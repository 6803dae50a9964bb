#pragma once

#include <cstdint>
#include <deque>
#include <vector>
#include "formats/jpeg2000/codestream.hpp"
#include "formats/jpeg2000/packet_header.hpp"
#include "formats/jpeg2000/partition.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

/// What one packet adds to one codeword segment of a code-block.
struct Contribution {
  static constexpr std::uint32_t none = UINT32_MAX;
  static constexpr int offset_bits = 56;

  std::uint64_t offset : offset_bits = 0;  ///< In Tile::packets.
  std::uint64_t passes : 8 = 0;
  std::uint32_t bytes = 0;
  std::uint32_t previous = none;  ///< The code-block's contribution before this one.
};

struct CodeBlock {
  std::uint32_t last_contribution = Contribution::none;
  std::uint16_t zero_bit_planes = 0;
  std::uint8_t passes = 0;
  std::uint8_t length_bits = initial_length_bits;
};

/// Where the bytes of each code-block of a tile lie.
struct TileIndex {
  Tile tile;
  Partition partition;
  std::vector<CodeBlock> blocks;  ///< By Subband::block_index().
  std::deque<Contribution> contributions;
};

/// Reads the header of every packet of a tile, and skips the bodies. Refuses a tile whose packets
/// end early or leave bytes over, where OpenJPEG would silently give grey or blurred pixels.
TileIndex index_tile(const storage::File& file, const Codestream& stream, std::int64_t index);

}  // namespace millrace::formats::jpeg2000
