#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace millrace::formats::tiff {

// Rows have no particular alignment, so samples move through memcpy.
template <typename Value>
Value load(const std::byte* row, std::int64_t index) {
  Value value;
  std::memcpy(&value, row + index * sizeof(Value), sizeof(Value));
  return value;
}

template <typename Value>
void store(std::byte* row, std::int64_t index, Value value) {
  std::memcpy(row + index * sizeof(Value), &value, sizeof(Value));
}

/// Calls `action` with an unsigned integer of that many bytes.
template <typename Action>
void with_word(std::int64_t bytes, Action action) {
  if (bytes == 1) {
    action(std::uint8_t{});
  } else if (bytes == 2) {
    action(std::uint16_t{});
  } else if (bytes == 4) {
    action(std::uint32_t{});
  } else {
    action(std::uint64_t{});
  }
}

}  // namespace millrace::formats::tiff
