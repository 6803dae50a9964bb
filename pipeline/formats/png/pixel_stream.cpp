#include "formats/png/pixel_stream.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <new>
#include <string>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"

namespace millrace::formats::png {
namespace {

constexpr std::int64_t signature_bytes = 8;
/// A chunk is its length, its type, its content and a checksum of the last two.
constexpr std::int64_t field_bytes = 4;
constexpr std::string_view pixels_type = "IDAT";

}  // namespace

PixelStream::PixelStream(const storage::File& file)
    : file_(file), piece_(32 * kib), offset_(signature_bytes) {
  if (inflateInit(&zlib_) != Z_OK) {
    throw std::bad_alloc();
  }
  // The chunks' checksums cover the same bytes, and libpng forgives a wrong one in the stream.
  inflateValidate(&zlib_, 0);
}

void PixelStream::read(std::span<std::uint8_t> bytes) {
  zlib_.next_out = bytes.data();
  zlib_.avail_out = static_cast<uInt>(bytes.size());
  // A match may be left over from the row before, so it is too soon to ask for more.
  for (int status = inflate(&zlib_, Z_NO_FLUSH); zlib_.avail_out > 0;
       status = inflate(&zlib_, Z_NO_FLUSH)) {
    if (status != Z_OK && status != Z_BUF_ERROR) {
      fail_damaged(zlib_.msg != nullptr ? zlib_.msg : "its pixels end too soon");
    }
    if (left_bytes_ == 0) {
      find_chunk();
    }
    read_piece();
  }
}

void PixelStream::finish() {
  while (left_bytes_ > 0) {
    read_piece();
  }
}

void PixelStream::fail_damaged(std::string_view reason) const {
  file_.fail("the PNG file is cut off or damaged ({})", reason);
}

void PixelStream::find_chunk() {
  for (;; offset_ += left_bytes_ + field_bytes) {
    const std::string frame = file_.peek(offset_, 2 * field_bytes);
    if (std::ssize(frame) < 2 * field_bytes) {
      fail_damaged("its pixels end too soon");
    }
    offset_ += 2 * field_bytes;
    left_bytes_ = static_cast<std::int64_t>(unpack(part_of(frame, 0, field_bytes)));
    if (frame.ends_with(pixels_type)) {
      checksum_ = libdeflate_crc32(0, pixels_type.data(), pixels_type.size());
      return;
    }
  }
}

void PixelStream::read_piece() {
  const std::int64_t count = std::min(left_bytes_, std::ssize(piece_));
  file_.read(offset_, std::as_writable_bytes(std::span(piece_).first(count)));
  checksum_ = libdeflate_crc32(checksum_, piece_.data(), count);
  zlib_.next_in = piece_.data();
  zlib_.avail_in = static_cast<uInt>(count);
  offset_ += count;
  left_bytes_ -= count;
  if (left_bytes_ == 0) {
    if (file_.peek(offset_, field_bytes) != pack(checksum_, field_bytes)) {
      fail_damaged("a chunk of its pixels has the wrong checksum");
    }
    offset_ += field_bytes;
  }
}

}  // namespace millrace::formats::png
