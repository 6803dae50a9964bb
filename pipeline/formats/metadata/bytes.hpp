#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

// Bounds-checked access to the bytes of a file. Nothing here can read past the end of its input.
namespace millrace::formats {

/// Like substr, but returns an empty view if `offset` is past the end.
inline std::string_view part_of(std::string_view bytes, std::uint64_t offset,
                                std::uint64_t count = std::string_view::npos) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), count);
}

/// Decodes up to eight bytes as an unsigned integer.
inline std::uint64_t unpack(std::string_view bytes, std::endian order = std::endian::big) {
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const char byte = bytes[order == std::endian::big ? index : bytes.size() - 1 - index];
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

/// Encodes the lowest `count` bytes of `value`.
inline std::string pack(std::uint64_t value, std::size_t count,
                        std::endian order = std::endian::big) {
  std::string bytes(count, '\0');
  for (std::size_t index = 0; index < count; ++index, value >>= 8) {
    bytes[order == std::endian::big ? count - 1 - index : index] = static_cast<char>(value);
  }
  return bytes;
}

/// Takes the fields of a record one after another. Past the end, a field is empty and a number is
/// 0.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::big)
      : rest_(bytes), order_(order) {}

  std::string_view take(std::uint64_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  /// Takes an unsigned integer of `count` bytes.
  template <typename Number = std::int64_t>
  Number number(std::uint64_t count) {
    return static_cast<Number>(unpack(take(count), order_));
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  std::endian order_;
};

}  // namespace millrace::formats
