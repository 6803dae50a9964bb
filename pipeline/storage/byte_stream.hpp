#pragma once

#include <cstdint>
#include <string>

#include "core/units.hpp"
#include "storage/file.hpp"

namespace millrace::storage {

/// Reads a file byte by byte, through a buffer.
class ByteStream {
 public:
  static constexpr int end = -1;

  /// `file` must outlive the stream.
  ByteStream(const File& file, std::int64_t offset) : file_(file), position_(offset) {}

  /// The next byte, from 0 to 255, or `end`.
  int next() {
    if (position_ >= buffer_offset_ + std::ssize(buffer_)) {
      buffer_offset_ = position_;
      buffer_ = file_.peek(position_, 16 * kib);
    }
    return buffer_.empty() ? end
                           : static_cast<unsigned char>(buffer_[position_++ - buffer_offset_]);
  }

  /// Moves forwards only.
  void skip(std::int64_t bytes) { position_ += bytes; }
  std::int64_t position() const { return position_; }

 private:
  const File& file_;
  std::int64_t position_;
  std::int64_t buffer_offset_ = 0;
  std::string buffer_;
};

}  // namespace millrace::storage
