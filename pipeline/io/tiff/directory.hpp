#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace millrace::io::tiff {

/// The start of a TIFF file in the host's byte order: its header, one directory, and the values
/// of its tags. The length depends on how many values there are, and not on what they are.
class Directory {
 public:
  explicit Directory(bool big) : big_(big) {}

  void set_shorts(std::uint16_t tag, const std::vector<std::uint16_t>& values);
  void set_long(std::uint16_t tag, std::int64_t value);
  /// As wide as the file's offsets.
  void set_offsets(std::uint16_t tag, std::span<const std::int64_t> values);
  void set_text(std::uint16_t tag, std::string_view text);
  void set_bytes(std::uint16_t tag, std::span<const std::byte> bytes);

  std::vector<std::byte> serialise() const;

 private:
  struct Entry {
    std::uint16_t type = 0;
    std::size_t count = 0;
    std::vector<std::byte> values;
  };

  void append_offset(std::vector<std::byte>& bytes, std::uint64_t value) const;
  std::vector<std::byte> file_header() const;

  bool big_;
  std::map<std::uint16_t, Entry> entries_;  ///< A directory is sorted by tag.
};

}  // namespace millrace::io::tiff
