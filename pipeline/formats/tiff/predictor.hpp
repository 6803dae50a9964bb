#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace millrace::formats::tiff {

/// The values are those of the Predictor tag.
enum class Predictor : std::uint16_t { none = 1, horizontal = 2, floating_point = 3 };

/// How the samples of one row of a tile or strip are stored.
struct RowFormat {
  std::int64_t width_px = 0;
  int bands = 1;
  std::int64_t sample_bytes = 1;
  Predictor predictor = Predictor::none;
  bool swapped = false;  ///< The file's byte order is not the host's.

  std::int64_t samples() const { return width_px * bands; }
  std::int64_t bytes() const { return samples() * sample_bytes; }
};

/// Turns rows of pixels into rows as a codec takes them, and back.
class RowCoder {
 public:
  static std::int64_t scratch_bytes(const RowFormat& format) {
    return format.predictor == Predictor::floating_point ? format.bytes() : 0;
  }

  explicit RowCoder(const RowFormat& format) : format_(format), scratch_(scratch_bytes(format)) {}

  /// The rows must not overlap. It keeps the host's byte order.
  void encode(const std::byte* pixels, std::byte* stored);
  /// In place. It alone takes samples of three bytes, though not with the horizontal predictor.
  void decode(std::byte* row);

 private:
  RowFormat format_;
  std::vector<std::byte> scratch_;
};

}  // namespace millrace::formats::tiff
