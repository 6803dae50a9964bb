#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "formats/dataset.hpp"
#include "plan/decoding.hpp"

namespace millrace::device {

// These two layouts must match Stream and Piece in kernels/codecs/decode/decode_common.cl.

struct StreamRecord {
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t scratch = 0;
  std::uint32_t first_row = 0;
  std::uint32_t end_row = 0;
  std::uint32_t checked_rows = 0;
  std::uint32_t first_section = 0;
  std::uint32_t decoded_bytes = 0;
  std::uint32_t checksum = 0;
  std::uint32_t is_refused = 0;
};

struct PieceRecord {
  std::uint32_t stream = 0;
  std::uint32_t first_row = 0;
  std::uint32_t rows = 0;
  std::uint32_t cache_offset = 0;
};

/// Lays out the blocks of one batch in a decoder's buffers. It touches no device and no file.
class BatchLayout {
 public:
  explicit BatchLayout(const plan::DecodedRead& read)
      : format_(read.format), buffers_(read.buffers()) {}

  /// Adds a block that goes to the cache's entry number `entry`, unless it finds no room.
  void add_block(const std::vector<formats::StreamPiece>& located, std::int64_t entry);

  /// The sections of the longest stream, if the streams are JPEG.
  std::int64_t most_sections() const;

  std::vector<StreamRecord> streams;
  std::vector<formats::StreamPiece> sources;  ///< Where each stream lies in its file.
  std::vector<PieceRecord> pieces;

 private:
  /// What the streams so far take of each buffer.
  struct Usage {
    std::int64_t data_bytes = 0;
    std::int64_t scratch_bytes = 0;
    std::int64_t sections = 0;
  };

  Usage usage() const;
  bool has_room() const;
  void add_piece(const formats::StreamPiece& piece, std::int64_t entry);

  plan::BlockFormat format_;
  plan::DecoderBuffers buffers_;
};

}  // namespace millrace::device
