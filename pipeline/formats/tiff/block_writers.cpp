#include "formats/tiff/block_writers.hpp"

#include <span>
#include <utility>

#include "formats/tiff/segment_encoder.hpp"

namespace millrace::formats::tiff {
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

class EncodingWriter final : public BlockWriter {
 public:
  EncodingWriter(const PlanePlan& plan, Layer part, const storage::File& file, SegmentStore store)
      : grid_(plan.grid(part)),
        channels_(plan.channels_of(part)),
        store_(std::move(store)),
        encoder_(plan.coding(part), file) {}

  /// There is room for one stream, so every channel but one is stored at once.
  void encode(std::int64_t index, const PixelView& pixels) override {
    ensure(pixels.rect == grid_.rect(index), "the pixels cover their block");
    index_ = index;
    for (int channel = 1; channel < channels_; ++channel) {
      store_(channel, index, encoder_.encode(pixels, channel));
    }
    stream_ = encoder_.encode(pixels, 0);
  }

  void adopt(std::int64_t index, const PackedTile& tile, const std::byte* packed) override {
    const std::span bytes(packed + tile.offset, tile.bytes);
    index_ = index;
    stream_ = tile.for_host ? encoder_.compress(bytes) : bytes;
  }

  void write() override { store_(0, index_, stream_); }

 private:
  Grid grid_;
  int channels_;
  SegmentStore store_;
  SegmentEncoder encoder_;
  std::int64_t index_ = 0;
  std::span<const std::byte> stream_;
};

}  // namespace

std::unique_ptr<BlockWriter> raw_writer(Destination destination, const RawBlocks& blocks) {
  return std::make_unique<RawWriter>(std::move(destination), blocks);
}

std::unique_ptr<BlockWriter> appending_writer(const Destination& destination,
                                              storage::Appender& appender) {
  return encoding_writer(
      destination.plan, destination.part, destination.file,
      [destination, &appender](int channel, std::int64_t index, std::span<const std::byte> stream) {
        record_segment(destination, *destination.rasters[channel], index, appender.append(stream),
                       std::ssize(stream));
      });
}

std::unique_ptr<BlockWriter> encoding_writer(const PlanePlan& plan, Layer part,
                                             const storage::File& file, SegmentStore store) {
  return std::make_unique<EncodingWriter>(plan, part, file, std::move(store));
}

}  // namespace millrace::formats::tiff
