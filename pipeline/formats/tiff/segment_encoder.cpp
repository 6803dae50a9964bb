#include "formats/tiff/segment_encoder.hpp"

#include <algorithm>
#include <cstring>

#include "formats/tiff/libtiff_encoder.hpp"

namespace millrace::formats::tiff {

std::int64_t SegmentEncoder::memory_bytes(const Coding& coding) {
  const std::int64_t bytes =
      RowCoder::scratch_bytes(coding.rows()) + coding.rows().bytes() + coding.segment_bytes();
  if (coding.compression == Compression::none) {
    return bytes;
  }
  const Encoding* encoding = coding.encoding();
  return bytes + coding.worst_bytes() +
         (encoding ? encoding->state_bytes(coding.level, coding.segment_bytes())
                   : libtiff_encoder_bytes(coding));
}

SegmentEncoder::SegmentEncoder(const Coding& coding, const storage::File& file)
    : coding_(coding),
      file_(file),
      rows_(coding.rows()),
      encoder_(coding.encoding() ? coding.encoding()->make(coding.level) : nullptr),
      row_(coding.rows().bytes()) {}

std::span<const std::byte> SegmentEncoder::encode(const PixelView& pixels, int first_band) {
  const std::int64_t row_bytes = std::ssize(row_);
  const std::int64_t stored_rows = coding_.stored_rows(pixels.rect);
  data_.resize(coding_.segment_bytes());
  const std::span<std::byte> data = std::span(data_).first(stored_rows * row_bytes);

  // Zeros are zeros under every predictor, but in a JPEG their edge would ring into the image.
  const std::int64_t rows =
      coding_.compression == Compression::jpeg ? stored_rows : pixels.rect.height;
  for (std::int64_t row = 0; row < rows; ++row) {
    rows_.encode(whole_row(pixels, std::min(row, pixels.rect.height - 1), first_band),
                 &data[row * row_bytes]);
  }
  std::ranges::fill(data.subspan(rows * row_bytes), std::byte{0});

  if (encoder_) {
    return compress(data);
  }
  if (coding_.compression == Compression::none) {
    return data;
  }
  room_.resize(coding_.worst_bytes());
  return std::span(room_).first(encode_with_libtiff(coding_, data, room_));
}

std::span<const std::byte> SegmentEncoder::compress(std::span<const std::byte> data) {
  room_.resize(coding_.worst_bytes());
  return std::span(room_).first(encoder_->encode(data, room_));
}

/// A row as wide as the segment, with only its bands.
const std::byte* SegmentEncoder::whole_row(const PixelView& pixels, std::int64_t row,
                                           int first_band) {
  const std::int64_t sample_bytes = traits(coding_.type).bytes;
  const std::int64_t pixel_bytes = coding_.bands * sample_bytes;
  if (coding_.is_bilevel) {
    pack_bits(pixels, row, first_band);
    return row_.data();
  }
  if (pixels.pixel_bytes != pixel_bytes) {
    const std::byte* first = pixels.row(row) + first_band * sample_bytes;
    for (std::int64_t column = 0; column < pixels.rect.width; ++column) {
      std::copy_n(first + column * pixels.pixel_bytes, pixel_bytes, &row_[column * pixel_bytes]);
    }
  } else if (pixels.rect.width < coding_.segment.width) {
    std::memcpy(row_.data(), pixels.row(row), pixels.row_bytes());
  } else {
    return pixels.row(row);
  }
  pad_row(pixels.rect.width * pixel_bytes);
  return row_.data();
}

void SegmentEncoder::pack_bits(const PixelView& pixels, std::int64_t row, int band) {
  std::ranges::fill(row_, std::byte{0});
  for (std::int64_t column = 0; column < pixels.rect.width; ++column) {
    const std::byte sample = pixels.row(row)[column * pixels.pixel_bytes + band];
    const bool is_set = sample != std::byte{0};
    if (is_set && sample != std::byte{coding_.set_bit} && coding_.compression == Compression::g4) {
      file_.fail(
          "compression g4 holds only 0 and {}, but the pixel at {},{} is {}; threshold the image "
          "first, as with 'expr: where(v > 127, 255, 0)' and type: uint8",
          coding_.set_bit, pixels.rect.x + column, pixels.rect.y + row,
          std::to_integer<int>(sample));
    }
    row_[column / 8] |= is_set ? std::byte{0x80} >> (column % 8) : std::byte{0};
  }
}

void SegmentEncoder::pad_row(std::int64_t used_bytes) {
  const bool repeats = coding_.compression == Compression::jpeg;
  for (std::int64_t at = used_bytes; at < std::ssize(row_); ++at) {
    row_[at] = repeats ? row_[at - coding_.bands] : std::byte{0};
  }
}

}  // namespace millrace::formats::tiff
