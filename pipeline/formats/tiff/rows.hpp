#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/codecs.hpp"
#include "core/geometry.hpp"
#include "core/pixel_view.hpp"
#include "core/sample_type.hpp"

namespace millrace::formats::tiff {

// The stored form of a row of samples: its predictor, byte order and packing. Rows have no
// particular alignment, so samples are loaded and stored through memcpy.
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

/// Applies the predictor to a row before it is compressed, and undoes the predictor and the byte
/// order after it is decompressed.
class RowCoder {
 public:
  static std::int64_t scratch_bytes(const RowFormat& format) {
    return format.predictor == Predictor::floating_point ? format.bytes() : 0;
  }

  explicit RowCoder(const RowFormat& format) : format_(format), scratch_(scratch_bytes(format)) {}

  /// Writes a row in the host's byte order. `pixels` and `stored` must not overlap.
  void encode(const std::byte* pixels, std::byte* stored);
  /// Decodes a row in place. Unlike encode, it takes samples of three bytes, though not with the
  /// horizontal predictor.
  void decode(std::byte* row);

 private:
  RowFormat format_;
  std::vector<std::byte> scratch_;
};

/// How a decompressed tile or strip packs its samples. A stored row is one row of pixels or, in
/// subsampled YCbCr, all the rows that share their chroma.
struct SamplePacking {
  int bands = 1;  ///< The bands in one tile or strip.
  int bits = 8;
  SampleType type = SampleType::uint8;  ///< The type that the samples are widened to.
  Size subsampling{1, 1};               ///< The pixels that share one chroma sample of YCbCr.

  bool is_subsampled() const { return subsampling.area() > 1; }
  /// Whether a stored row is a row of pixels of `type` already.
  bool is_native() const { return bits == 8 * traits(type).bytes && !is_subsampled(); }
  std::int64_t stored_rows(std::int64_t rows) const { return divide_up(rows, subsampling.height); }
  std::int64_t row_bytes(std::int64_t width_px) const;
};

/// Widens stored rows, `pitch_bytes` apart and in the host's byte order, and writes them to the
/// first `packing.bands` samples of each pixel of `to`. Values stay as they are.
void unpack(const SamplePacking& packing, const std::byte* stored, std::int64_t pitch_bytes,
            const PixelView& to);

/// Sets the first sample of each pixel of `to` to `value`, which `type` must be able to hold.
void fill_band(SampleType type, double value, const PixelView& to);

}  // namespace millrace::formats::tiff
