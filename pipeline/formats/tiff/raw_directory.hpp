#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "storage/file.hpp"

namespace millrace::formats::tiff {

/// A TIFF, with what its first bytes say. Threads can share it.
struct Container {
  explicit Container(storage::File opened);

  storage::File file;
  std::int64_t size_bytes;
  bool is_big_endian = false;
  bool is_bigtiff = false;
  std::uint64_t first_directory = 0;
};

/// The values of a tag, left in the file. It has none if the tag is absent.
struct TagValues {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  int value_bytes = 1;

  /// `wanted` unsigned integers from the `first` on. They must exist.
  std::vector<std::uint64_t> read(const Container& tiff, std::int64_t first,
                                  std::int64_t wanted) const;
};

/// The entries of a directory, not interpreted. It serves where libtiff is too slow, as in a walk
/// through many pages, or holds too much, as for a table of millions of strips.
class RawDirectory {
 public:
  /// `tiff` must outlive this object.
  RawDirectory(const Container& tiff, std::uint64_t offset);

  /// The offset of the directory after this one, or 0.
  std::uint64_t next() const;
  std::int64_t size_bytes() const { return std::ssize(bytes_); }

  bool has(std::uint16_t tag) const { return !entry(tag).empty(); }
  /// The values are known to lie within the file.
  TagValues values(std::uint16_t tag) const;
  /// The first value of a tag of integers.
  std::uint64_t number(std::uint16_t tag, std::uint64_t if_absent) const;
  std::string text(std::uint16_t tag,
                   std::uint64_t most_bytes = std::numeric_limits<std::uint64_t>::max()) const;

 private:
  std::string_view entry(std::uint16_t tag) const;

  const Container& tiff_;
  int word_bytes_;  ///< Of an offset, and of an entry's count.
  int entry_bytes_;
  std::uint64_t entries_offset_;
  std::string bytes_;  ///< The entries, and the next directory's offset.
};

}  // namespace millrace::formats::tiff
