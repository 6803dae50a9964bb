#include "io/tiff/block_writers.hpp"

#include <span>
#include <utility>

#include "io/tiff/segment_encoder.hpp"

namespace millrace::io::tiff {
namespace {

void record_segment(const Destination& destination, Raster& raster, std::int64_t index,
                    std::int64_t offset, std::int64_t bytes) {
  ensure(raster.lengths.at(index) == 0, "a block is written once");
  raster.offsets[index] = offset;
  raster.lengths[index] = bytes;
  destination.on_written(bytes);
}

class RawWriter final : public BlockWriter {
 public:
  RawWriter(Destination destination, const RawBlocks& blocks)
      : destination_(std::move(destination)), blocks_(blocks) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    index_ = index;
    pixels_ = pixels;
  }

  void write() override {
    const Coding& coding = destination_.plan.pixels;
    blocks_.write(index_, pixels_);
    record_segment(destination_, *destination_.rasters.front(), index_, blocks_.offset(index_),
                   coding.stored_rows(pixels_.rect) * coding.rows().bytes());
  }

 private:
  Destination destination_;
  const RawBlocks& blocks_;
  std::int64_t index_ = 0;
  PixelView pixels_;
};

class AppendingWriter final : public BlockWriter {
 public:
  AppendingWriter(Destination destination, Appender& appender)
      : destination_(std::move(destination)),
        appender_(appender),
        encoder_(destination_.plan.coding(destination_.part), destination_.file) {}

  /// There is room for one stream, so every channel but the last is written at once.
  void encode(std::int64_t index, const PixelView& pixels) override {
    ensure(pixels.rect == destination_.plan.grid(destination_.part).rect(index),
           "the pixels cover their block");
    index_ = index;
    stream_ = encoder_.encode(pixels, 0);
    for (int channel = 1; channel < std::ssize(destination_.rasters); ++channel) {
      append_to(*destination_.rasters[channel - 1]);
      stream_ = encoder_.encode(pixels, channel);
    }
  }

  void adopt(std::int64_t index, const PackedTile& tile, const std::byte* packed) override {
    const std::span bytes(packed + tile.offset, tile.bytes);
    index_ = index;
    stream_ = tile.for_host ? encoder_.compress(bytes) : bytes;
  }

  void write() override { append_to(*destination_.rasters.back()); }

 private:
  void append_to(Raster& raster) {
    record_segment(destination_, raster, index_, appender_.append(stream_), std::ssize(stream_));
  }

  Destination destination_;
  Appender& appender_;
  SegmentEncoder encoder_;
  std::int64_t index_ = 0;
  std::span<const std::byte> stream_;
};

}  // namespace

std::unique_ptr<BlockWriter> raw_writer(Destination destination, const RawBlocks& blocks) {
  return std::make_unique<RawWriter>(std::move(destination), blocks);
}

std::unique_ptr<BlockWriter> appending_writer(Destination destination, Appender& appender) {
  return std::make_unique<AppendingWriter>(std::move(destination), appender);
}

}  // namespace millrace::io::tiff
