#include "formats/png/codec.hpp"

#include <libdeflate.h>
#include <zlib.h>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/embedding.hpp"
#include "storage/file.hpp"

namespace millrace::formats::png {
namespace {

constexpr std::int64_t signature_bytes = 8;

/// Undoes the filters of a PNG's rows, from the top down. Each pixel depends on the one before it,
/// so a vector holds the bytes of one pixel.
class RowUnfilter {
 public:
  RowUnfilter(std::int64_t width, std::int64_t pixel_bytes);

  /// Room for the next row as the file stores it: the number of its filter, then its bytes.
  std::span<std::uint8_t> stored() { return std::span(stored_).first(1 + row_bytes_); }
  /// Turns stored() into row(). Returns false if the number of the filter is unknown.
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

/// The bytes of the largest pixel. A smaller pixel stores garbage from its spare lanes, which the
/// next pixel overwrites.
constexpr int lanes = 8;
using Bytes = std::uint8_t __attribute__((vector_size(lanes)));
using Pixel = std::int16_t __attribute__((vector_size(2 * lanes)));

enum class Filter : std::uint8_t { none, sub, up, average, paeth };

struct Neighbours {
  Pixel left;
  Pixel above;
  Pixel corner;
};

Pixel load(const std::uint8_t* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, lanes);
  return __builtin_convertvector(bytes, Pixel);
}

void store(Pixel pixel, std::uint8_t* to) {
  const Bytes bytes = __builtin_convertvector(pixel, Bytes);
  std::memcpy(to, &bytes, lanes);
}

Pixel magnitude(Pixel value) {
  return value > -value ? value : -value;
}

/// The neighbour that is nearest to left + above - corner. A tie goes to left, then to above.
Pixel paeth(const Neighbours& near) {
  const Pixel across = near.above - near.corner;
  const Pixel down = near.left - near.corner;
  const Pixel from_above = magnitude(down);
  const Pixel from_corner = magnitude(across + down);
  const Pixel from_other = from_above < from_corner ? from_above : from_corner;
  const Pixel other = from_above > from_corner ? near.corner : near.above;
  return magnitude(across) > from_other ? other : near.left;
}

RowUnfilter::RowUnfilter(std::int64_t width, std::int64_t pixel_bytes)
    : pixel_bytes_(pixel_bytes),
      row_bytes_(width * pixel_bytes),
      stored_(row_bytes_ + lanes),
      row_(stored_.size()),
      above_(stored_.size()) {}

template <typename Prediction>
void RowUnfilter::add(const Prediction& prediction) {
  // The members are copied, since the compiler must assume that a store of bytes changes them.
  const std::uint8_t* const stored = &stored_[1];
  const std::uint8_t* const above = above_.data();
  std::uint8_t* const row = row_.data();
  Neighbours near{};
  for (std::int64_t at = 0, step = pixel_bytes_, end = row_bytes_; at < end; at += step) {
    near.corner = near.above;
    near.above = load(above + at);
    near.left = (load(stored + at) + prediction(near)) & UINT8_MAX;
    store(near.left, row + at);
  }
}

bool RowUnfilter::undo() {
  row_.swap(above_);
  switch (static_cast<Filter>(stored_.front())) {
    case Filter::none:
      add([](const Neighbours& /*near*/) { return Pixel{}; });
      return true;
    case Filter::sub:
      add([](const Neighbours& near) { return near.left; });
      return true;
    case Filter::up:
      add([](const Neighbours& near) { return near.above; });
      return true;
    case Filter::average:
      add([](const Neighbours& near) { return (near.left + near.above) >> 1; });
      return true;
    case Filter::paeth:
      add([](const Neighbours& near) { return paeth(near); });
      return true;
  }
  return false;
}

/// The content of a PNG's IDAT chunks, inflated. Each chunk is checked once its end has been read.
class PixelStream {
 public:
  /// `file` must outlive the stream.
  explicit PixelStream(const storage::File& file);
  PixelStream(const PixelStream&) = delete;
  PixelStream& operator=(const PixelStream&) = delete;
  ~PixelStream() { inflateEnd(&zlib_); }

  void read(std::span<std::uint8_t> bytes);
  /// Checks the chunk in which the last row has ended.
  void finish();

  [[noreturn]] void fail_damaged(std::string_view reason) const;

 private:
  void find_chunk();
  void read_piece();

  const storage::File& file_;
  z_stream zlib_{};
  std::vector<Bytef> piece_;
  std::int64_t offset_ = signature_bytes;
  std::int64_t left_bytes_ = 0;  ///< The unread part of the current chunk's content.
  std::uint32_t checksum_ = 0;
};

/// A chunk is its length, its type, its content and a checksum of the last two.
constexpr std::int64_t field_bytes = 4;
constexpr std::string_view pixels_type = "IDAT";

PixelStream::PixelStream(const storage::File& file) : file_(file), piece_(32 * kib) {
  if (inflateInit(&zlib_) != Z_OK) {
    throw std::bad_alloc();
  }
  // The chunks' checksums cover the same bytes, and libpng forgives a wrong one in the stream.
  inflateValidate(&zlib_, 0);
}

void PixelStream::read(std::span<std::uint8_t> bytes) {
  zlib_.next_out = bytes.data();
  zlib_.avail_out = static_cast<uInt>(bytes.size());
  // zlib may hold output left over from the row before, so it runs once before it gets more input.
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

class PngReader final : public BlockReader {
 public:
  PngReader(const storage::File& file, const Header& header)
      : grid_(header.layout.grid),
        pixel_bytes_(header.info.pixel_bytes()),
        is_16_bit_(header.info.type == SampleType::uint16),
        stream_(file),
        rows_(grid_.image.width, pixel_bytes_) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Rect rect = grid_.rect(index);
    ensure(rect.y >= next_y_ && index < grid_.count(), "a sequential source is read downwards");
    ensure(std::ssize(pixels) >= grid_.block.area() * pixel_bytes_, "there is room for a block");
    const PixelView block = PixelView::tight(pixels.data(), rect, pixel_bytes_);
    for (; next_y_ < rect.y + rect.height; ++next_y_) {
      stream_.read(rows_.stored());
      if (!rows_.undo()) {
        stream_.fail_damaged(fmt::format("row {} has an unknown filter", next_y_));
      }
      if (next_y_ >= rect.y) {
        copy_row({block.row(next_y_ - rect.y), static_cast<std::size_t>(block.row_bytes())});
      }
    }
    if (next_y_ == grid_.image.height) {
      stream_.finish();
    }
  }

 private:
  /// A PNG has the high byte of a sample first.
  void copy_row(std::span<std::byte> to) const {
    std::ranges::copy(std::as_bytes(rows_.row()), to.begin());
    for (std::size_t at = 0; is_16_bit_ && at < to.size(); at += 2) {
      std::swap(to[at], to[at + 1]);
    }
  }

  Grid grid_;
  std::int64_t pixel_bytes_;
  bool is_16_bit_;
  PixelStream stream_;
  RowUnfilter rows_;
  std::int64_t next_y_ = 0;
};

}  // namespace

bool has_plain_rows(const storage::File& file, const ImageInfo& info) {
  constexpr std::int64_t header_offset = 16;
  const std::string header = vips::png_plain_header(info);
  return file.peek(header_offset, std::ssize(header)) == header;
}

std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Header& header) {
  return std::make_unique<PngReader>(file, header);
}

}  // namespace millrace::formats::png
