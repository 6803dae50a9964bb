#include "formats/converted_source.hpp"

#include <utility>

#include "core/error.hpp"

namespace millrace::formats {
namespace {

class ConvertedReader final : public BlockReader {
 public:
  ConvertedReader(const BlockSource& source, std::int64_t pixel_bytes,
                  const PixelFunction& function)
      : source_(source.header()),
        reader_(source.reader()),
        block_(source_.block_bytes()),
        pixel_bytes_(pixel_bytes),
        function_(function) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = source_.layout.grid;
    ensure(std::ssize(pixels) >= grid.block.area() * pixel_bytes_, "there is room for a block");
    reader_->read(index, block_);
    const Rect rect = grid.rect(index);
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const std::int64_t first = row * grid.block.width;
      function_(block_.data() + first * source_.info.pixel_bytes(),
                pixels.data() + first * pixel_bytes_, rect.width);
    }
  }

 private:
  const Header& source_;
  std::unique_ptr<BlockReader> reader_;
  std::vector<std::byte> block_;
  std::int64_t pixel_bytes_;
  const PixelFunction& function_;
};

class ConvertedSource final : public BlockSource {
 public:
  ConvertedSource(std::unique_ptr<BlockSource> source, const ImageInfo& info,
                  PixelFunction function)
      : source_(std::move(source)), header_(source_->header()), function_(std::move(function)) {
    header_.info = info;
    header_.layout.worker_bytes += source_->header().block_bytes();
    header_.layout.is_compressed = true;
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<ConvertedReader>(*source_, header_.info.pixel_bytes(), function_);
  }

 private:
  std::unique_ptr<BlockSource> source_;
  Header header_;
  PixelFunction function_;
};

}  // namespace

std::unique_ptr<BlockSource> converted(std::unique_ptr<BlockSource> source, const ImageInfo& info,
                                       PixelFunction function) {
  return std::make_unique<ConvertedSource>(std::move(source), info, std::move(function));
}

}  // namespace millrace::formats
