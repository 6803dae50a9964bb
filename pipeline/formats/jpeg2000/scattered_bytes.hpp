#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

struct Extent {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;

  std::int64_t end() const { return offset + bytes; }
};

/// A sequence of bytes that lies in several extents of a file, as a tile lies in its tile-parts.
class ScatteredBytes {
 public:
  ScatteredBytes() = default;
  explicit ScatteredBytes(Extent in_file) { append(in_file); }

  void append(Extent in_file);
  /// Appends a range of another sequence.
  void append(const ScatteredBytes& other, Extent range);

  std::int64_t size_bytes() const { return size_bytes_; }

  /// Appends a range of this sequence to `to`. The range must lie within the sequence.
  void read(const storage::File& file, Extent range, std::string& to) const;

 private:
  struct Run {
    std::int64_t start = 0;  ///< Its position in the sequence.
    Extent in_file;
  };

  std::vector<Extent> locate(Extent range) const;

  std::vector<Run> runs_;
  std::int64_t size_bytes_ = 0;
};

/// Reads ScatteredBytes from the start. Its buffer is small, since most bytes are skipped. Reading
/// or skipping past the end is reported as damage to the file.
class Cursor {
 public:
  /// `file` and `bytes` must outlive the cursor.
  Cursor(const storage::File& file, const ScatteredBytes& bytes) : file_(file), bytes_(bytes) {}

  /// The next `count` bytes, which stay valid until the next call.
  std::string_view take(std::int64_t count);
  /// Takes a big-endian unsigned integer of `count` bytes.
  std::int64_t number(std::int64_t count);
  /// Takes the next two bytes if they are the marker `code`.
  bool take_marker(int code);
  void skip(std::int64_t count);

  std::int64_t position() const { return position_; }
  std::int64_t left_bytes() const { return bytes_.size_bytes() - position_; }

 private:
  const storage::File& file_;
  const ScatteredBytes& bytes_;
  std::int64_t position_ = 0;
  std::int64_t buffer_start_ = 0;
  std::string buffer_;
};

}  // namespace millrace::formats::jpeg2000
