#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace millrace::formats::png {

/// Undoes the filters of a PNG's rows, from the top down.
class Unfiltering {
 public:
  Unfiltering(std::int64_t width, std::int64_t pixel_bytes);

  /// Room for the next row as it is stored: the number of its filter, and its bytes.
  std::span<std::uint8_t> stored() { return std::span(stored_).first(1 + row_bytes_); }
  /// Makes `row` of that. False if there is no such filter.
  [[nodiscard]] bool undo();
  std::span<const std::uint8_t> row() const { return std::span(row_).first(row_bytes_); }

 private:
  template <typename Prediction>
  void add(const Prediction& prediction);

  std::int64_t pixel_bytes_;
  std::int64_t row_bytes_;
  std::vector<std::uint8_t> stored_;
  std::vector<std::uint8_t> row_;
  std::vector<std::uint8_t> above_;
};

}  // namespace millrace::formats::png
