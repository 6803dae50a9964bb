#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

// Whole numbers in the bytes of a file.
namespace millrace::formats {

/// Like substr, but empty if `offset` is past the end.
inline std::string_view part_of(std::string_view bytes, std::uint64_t offset,
                                std::uint64_t count = std::string_view::npos) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), count);
}

/// Of up to eight bytes.
inline std::uint64_t unpack(std::string_view bytes, std::endian order = std::endian::big) {
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const char byte = bytes[order == std::endian::big ? index : bytes.size() - 1 - index];
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

/// The lowest `count` bytes of `value`.
inline std::string pack(std::uint64_t value, std::size_t count,
                        std::endian order = std::endian::big) {
  std::string bytes(count, '\0');
  for (std::size_t index = 0; index < count; ++index, value >>= 8) {
    bytes[order == std::endian::big ? count - 1 - index : index] = static_cast<char>(value);
  }
  return bytes;
}

}  // namespace millrace::formats
