#include "formats/png/reader.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "formats/png/filters.hpp"
#include "formats/png/pixel_stream.hpp"
#include "formats/vips/embedding.hpp"

namespace millrace::formats::png {
namespace {

class PngReader final : public BlockReader {
 public:
  PngReader(const storage::File& file, const Header& header)
      : grid_(header.layout.grid),
        pixel_bytes_(header.info.pixel_bytes()),
        is_wide_(header.info.type == SampleType::uint16),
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
    for (std::size_t at = 0; is_wide_ && at < to.size(); at += 2) {
      std::swap(to[at], to[at + 1]);
    }
  }

  Grid grid_;
  std::int64_t pixel_bytes_;
  bool is_wide_;
  PixelStream stream_;
  Unfiltering rows_;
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
