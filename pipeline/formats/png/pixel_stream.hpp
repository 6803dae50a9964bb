#pragma once

#include <zlib.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "storage/file.hpp"

namespace millrace::formats::png {

/// The content of a PNG's IDAT chunks, inflated. Each chunk is checked once its end has been read.
class PixelStream {
 public:
  /// `file` outlives it.
  explicit PixelStream(const storage::File& file);
  PixelStream(const PixelStream&) = delete;
  PixelStream& operator=(const PixelStream&) = delete;
  ~PixelStream() { inflateEnd(&zlib_); }

  void read(std::span<std::uint8_t> bytes);
  /// Checks the chunk in which the last row has ended.
  void finish();

  [[noreturn]] void fail_damaged(std::string_view reason) const;

 private:
  void find_chunk();
  void read_piece();

  const storage::File& file_;
  z_stream zlib_{};
  std::vector<Bytef> piece_;
  std::int64_t offset_;
  std::int64_t left_bytes_ = 0;  ///< Of the chunk's content.
  std::uint32_t checksum_ = 0;
};

}  // namespace millrace::formats::png
