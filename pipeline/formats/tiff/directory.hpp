#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace millrace::formats::tiff {

/// The first bytes of a TIFF in the host's byte order.
std::vector<std::byte> file_header(bool big, std::int64_t first_directory_offset);

/// One directory of a TIFF and the values of its tags, in the host's byte order. The length depends
/// on how many values there are, and not on what they are.
class Directory {
 public:
  explicit Directory(bool big) : big_(big) {}

  void set_shorts(std::uint16_t tag, const std::vector<std::uint16_t>& values);
  void set_long(std::uint16_t tag, std::int64_t value);
  /// As wide as the file's offsets.
  void set_offsets(std::uint16_t tag, std::span<const std::int64_t> values);
  void set_text(std::uint16_t tag, std::string_view text);
  void set_bytes(std::uint16_t tag, std::span<const std::byte> bytes);
  /// `values` are `count` values of the TIFFDataType `type`.
  void set_values(std::uint16_t tag, std::uint16_t type, std::size_t count,
                  std::span<const std::byte> values);
  /// The directory that `tag` points to, such as EXIF's. It is made on first use.
  Directory& child(std::uint16_t tag);

  /// For a directory that lies at `offset`, which is even. Its children follow it.
  std::vector<std::byte> serialise(std::int64_t offset, std::int64_t next_offset = 0) const;

 private:
  struct Entry {
    std::uint16_t type = 0;
    std::size_t count = 0;
    std::vector<std::byte> values;
    std::unique_ptr<Directory> child;
  };

  /// Up to the values that do not fit in their entries.
  std::int64_t table_bytes() const;

  bool big_;
  std::map<std::uint16_t, Entry> entries_;  ///< A directory is sorted by tag.
};

}  // namespace millrace::formats::tiff
