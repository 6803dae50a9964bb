#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/pixel_view.hpp"
#include "formats/tiff/coding.hpp"
#include "storage/file.hpp"

namespace millrace::formats::tiff {

/// Turns pixels into the stream of a tile or a strip. A stream is valid until the next call.
class SegmentEncoder {
 public:
  static std::int64_t memory_bytes(const Coding& coding);

  /// `file` is named if the pixels do not suit the coding. Both must outlive this object.
  SegmentEncoder(const Coding& coding, const storage::File& file);

  /// Takes the coding's bands of `pixels`, from `first_band` on.
  std::span<const std::byte> encode(const PixelView& pixels, int first_band);
  /// For a whole segment that has been through the predictor.
  std::span<const std::byte> compress(std::span<const std::byte> data);

 private:
  const std::byte* whole_row(const PixelView& pixels, std::int64_t row, int first_band);
  void pack_bits(const PixelView& pixels, std::int64_t row, int band);
  void pad_row(std::int64_t used_bytes);

  const Coding& coding_;
  const storage::File& file_;
  RowCoder rows_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::byte> row_;
  std::vector<std::byte> data_;
  std::vector<std::byte> room_;
};

}  // namespace millrace::formats::tiff
