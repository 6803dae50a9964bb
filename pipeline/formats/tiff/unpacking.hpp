#pragma once

#include <cstddef>
#include <cstdint>

#include "core/geometry.hpp"
#include "core/pixel_view.hpp"
#include "core/sample_type.hpp"

namespace millrace::formats::tiff {

/// How a decoded tile or strip holds its samples. A stored row is a row of pixels, or as many
/// rows as share their chroma.
struct SamplePacking {
  int bands = 1;  ///< In one tile or strip.
  int bits = 8;
  SampleType type = SampleType::uint8;  ///< That the samples are widened to.
  Size subsampling{1, 1};               ///< Of YCbCr.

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

/// Sets the first sample of each pixel of `to`. The type can hold `value`.
void fill_band(SampleType type, double value, const PixelView& to);

}  // namespace millrace::formats::tiff
