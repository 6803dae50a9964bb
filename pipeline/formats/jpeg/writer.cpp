#include "formats/jpeg/writer.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/jpeg/encoder.hpp"
#include "formats/vips/embedding.hpp"
#include "storage/appender.hpp"

namespace millrace::formats::jpeg {
namespace {

class JpegWriter final : public DatasetWriter {
 public:
  JpegWriter(const storage::Location& output, const ImageInfo& info, OutputFormat format)
      : layout_(sink_layout(info, format)),
        bands_(info.bands),
        format_(std::move(format)),
        output_(output.create(format_.sync)) {
    Encoder encoder(layout_.jpeg.value(), layout_.grid.block, bands_);
    const std::span<const std::byte> header = encoder.file_header(info.size.height);
    const std::string start =
        vips::embed_in_jpeg({reinterpret_cast<const char*>(header.data()), header.size()}, info);
    append(std::as_bytes(std::span(start)));
  }

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<Writer>(*this);
  }

  void finish(const Copying& /*copying*/) override {
    ensure(next_index_ == layout_.grid.count(), "every block was written");
    output_.finish();
  }

  void publish(const std::stop_token& stop) override { output_.publish(format_.made, stop); }

 private:
  class Writer final : public BlockWriter {
   public:
    explicit Writer(JpegWriter& sink)
        : sink_(sink),
          grid_(sink.layout_.grid),
          encoder_(sink.layout_.jpeg.value(), grid_.block, sink.bands_) {}

    void encode(std::int64_t index, const PixelView& pixels) override {
      ensure(pixels.rect == grid_.rect(index), "the pixels cover their block");
      index_ = index;
      data_ = encoder_.encode_interval(pixels);
    }

    void adopt(std::int64_t index, std::span<const PackedTile> streams,
               std::byte* packed) override {
      const PackedTile& tile = streams.front();
      if (tile.for_host) {
        encode(index, PixelView::tight(packed + tile.offset, grid_.rect(index), sink_.bands_));
      } else {
        index_ = index;
        data_ = std::span(packed + tile.offset, tile.bytes).subspan(sizeof(JpegHuffmanTables));
      }
    }

    void write() override {
      ensure(index_ == sink_.next_index_, "a sequential sink is written downwards");
      const std::int64_t marker = index_ == grid_.count() - 1 ? JPEG_EOI : JPEG_RST0 + index_ % 8;
      sink_.append(data_);
      sink_.append(std::array{std::byte{0xFF}, static_cast<std::byte>(marker)});
      ++sink_.next_index_;
    }

   private:
    JpegWriter& sink_;
    Grid grid_;
    Encoder encoder_;
    std::int64_t index_ = 0;
    std::span<const std::byte> data_;
  };

  void append(std::span<const std::byte> bytes) {
    appender_.append(bytes);
    output_.note_written(std::ssize(bytes));
  }

  BlockLayout layout_;
  int bands_;
  OutputFormat format_;
  storage::OutputFile output_;
  storage::Appender appender_{output_.file(), 0};
  std::int64_t next_index_ = 0;
};

}  // namespace

BlockLayout sink_layout(const ImageInfo& info, const OutputFormat& format) {
  constexpr std::int64_t tallest_mcu_px = 16;
  // A restart interval has at most 65,535 MCUs, which a narrow image could pass in this many rows.
  constexpr std::int64_t most_rows = 4096;
  const JpegSettings settings = settings_for(format.quality.value_or(90), info.bands == 3, true);
  const std::int64_t rows = round_up(std::min(rows_per_block(info), most_rows), tallest_mcu_px);
  const Size block{info.size.width, std::min(rows, info.size.height)};
  return {.grid = {info.size, block},
          .sequential = true,
          .encodes_ahead = true,
          .worker_bytes = Encoder::memory_bytes(settings, block, info.bands),
          .is_compressed = true,
          .packed_writers = 1,
          .jpeg = settings};
}

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const ImageInfo& info,
                                           const OutputFormat& format) {
  return std::make_unique<JpegWriter>(output, info, format);
}

}  // namespace millrace::formats::jpeg
