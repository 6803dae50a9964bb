#include "formats/parts/lossless_level.hpp"

#include <cstring>
#include <vector>

namespace millrace::formats {
namespace {

class LosslessWriter final : public BlockWriter {
 public:
  LosslessWriter(PartFile& file, const Entry& series) : file_(file), entry_(series) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    entry_.index = index;
    rows_.clear();
    for (std::int64_t row = 0; row < pixels.rect.height; ++row) {
      rows_.emplace_back(pixels.row(row), pixels.row_bytes());
    }
  }
  void write() override { file_.add(entry_, rows_); }

 private:
  PartFile& file_;
  Entry entry_;
  std::vector<PartFile::Bytes> rows_;
};

class LosslessSink final : public BlockSink {
 public:
  LosslessSink(PartFile& file, const Entry& series) : file_(file), series_(series) {}

  std::unique_ptr<BlockWriter> writer(Layer /*part*/) override {
    return std::make_unique<LosslessWriter>(file_, series_);
  }

 private:
  PartFile& file_;
  Entry series_;
};

class LosslessReader final : public BlockReader {
 public:
  LosslessReader(const Header& header, std::span<const Stored> blocks)
      : header_(header), blocks_(blocks) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Rect rect = header_.layout.grid.rect(index);
    const std::int64_t row_bytes = rect.width * header_.info.pixel_bytes();
    const std::int64_t pitch = header_.layout.grid.block.width * header_.info.pixel_bytes();
    blocks_[index].read(pixels.first(rect.height * row_bytes));
    for (std::int64_t row = rect.height - 1; row > 0 && row_bytes < pitch; --row) {
      std::memmove(&pixels[row * pitch], &pixels[row * row_bytes], row_bytes);
    }
  }

 private:
  const Header& header_;
  std::span<const Stored> blocks_;
};

class LosslessSource final : public BlockSource {
 public:
  LosslessSource(const PartSet& parts, const Entry& series, const ImageInfo& info, Size block)
      : header_{.info = info, .layout = {.grid = {info.size, block}}},
        blocks_(parts.find_all(series, header_.layout.grid.count())) {}

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<LosslessReader>(header_, blocks_);
  }

 private:
  Header header_;
  std::span<const Stored> blocks_;
};

}  // namespace

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series) {
  return std::make_unique<LosslessSink>(file, series);
}

std::unique_ptr<BlockSource> lossless_source(const PartSet& parts, const Entry& series,
                                             const ImageInfo& info, Size block) {
  return std::make_unique<LosslessSource>(parts, series, info, block);
}

}  // namespace millrace::formats
