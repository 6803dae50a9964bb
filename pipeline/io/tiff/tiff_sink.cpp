#include "io/tiff/tiff_sink.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "io/appender.hpp"
#include "io/mapped_write.hpp"
#include "io/output_file.hpp"
#include "io/raw_blocks.hpp"
#include "io/tiff/file_plan.hpp"

namespace millrace::io::tiff {
namespace {

RawBlocks::Method raw_method(const std::filesystem::path& path, const OutputFormat& format) {
  using enum RawBlocks::Method;
  if (!is_in_memory(path)) {
    return system_calls;
  }
  return format.is_frugal ? mapping : huge_pages;
}

/// A compressed file grows a whole huge page at a time, which is only worth it for a large one.
bool appends_in_huge_pages(const std::filesystem::path& path, const FilePlan& plan,
                           const OutputFormat& format) {
  return plan.grid.count() * plan.block_bytes() >= 32 * mib &&
         raw_method(path, format) == RawBlocks::Method::huge_pages;
}

/// Where each block lies. Threads can record different blocks at once.
struct BlockTable {
  explicit BlockTable(std::int64_t count) : offsets(count), lengths(count) {}

  void record(std::int64_t index, std::int64_t offset, std::int64_t bytes) {
    ensure(lengths.at(index) == 0, "a block is written once");
    offsets[index] = offset;
    lengths[index] = bytes;
  }

  std::vector<std::int64_t> offsets;
  std::vector<std::int64_t> lengths;  ///< 0 until the block is written.
};

class UncompressedWriter final : public BlockWriter {
 public:
  UncompressedWriter(const FilePlan& plan, OutputFile& output, const RawBlocks& blocks,
                     BlockTable& table)
      : plan_(plan), output_(output), blocks_(blocks), table_(table) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    index_ = index;
    pixels_ = pixels;
  }

  void write() override {
    blocks_.write(index_, pixels_);
    table_.record(index_, blocks_.offset(index_), plan_.data_bytes(index_));
    output_.note_written(plan_.data_bytes(index_));
  }

 private:
  const FilePlan& plan_;
  OutputFile& output_;
  const RawBlocks& blocks_;
  BlockTable& table_;
  std::int64_t index_ = 0;
  PixelView pixels_;
};

/// Appends each block to the file, in the order in which they come.
class CompressingWriter final : public BlockWriter {
 public:
  static std::int64_t memory_bytes(const FilePlan& plan) {
    return RowCoder::scratch_bytes(plan.rows) + plan.rows.bytes() + plan.block_bytes() +
           plan.encoding->worst_bytes(plan.block_bytes()) +
           plan.encoding->state_bytes(plan.level, plan.block_bytes());
  }

  CompressingWriter(const FilePlan& plan, OutputFile& output, Appender& appender, BlockTable& table)
      : plan_(plan),
        output_(output),
        appender_(appender),
        table_(table),
        rows_(plan.rows),
        encoder_(plan.encoding->make(plan.level)),
        padded_row_(plan.rows.bytes()) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    ensure(pixels.rect == plan_.grid.rect(index) && pixels.pixel_bytes == plan_.info.pixel_bytes(),
           "the pixels cover their block");
    data_.resize(plan_.block_bytes());
    const std::span<std::byte> data = std::span(data_).first(plan_.data_bytes(index));
    const std::int64_t row_bytes = plan_.rows.bytes();
    for (std::int64_t row = 0; row < pixels.rect.height; ++row) {
      rows_.encode(whole_row(pixels, row), data.data() + row * row_bytes);
    }
    // Zeros are zeros under every predictor.
    std::ranges::fill(data.subspan(pixels.rect.height * row_bytes), std::byte{0});
    compress(index, data);
  }

  void adopt(std::int64_t index, const PackedTile& tile, const std::byte* packed) override {
    const std::span bytes(packed + tile.offset, tile.bytes);
    if (tile.for_host) {
      compress(index, bytes);
    } else {
      index_ = index;
      stream_ = bytes;
    }
  }

  void write() override {
    table_.record(index_, appender_.append(stream_), std::ssize(stream_));
    output_.note_written(std::ssize(stream_));
  }

 private:
  void compress(std::int64_t index, std::span<const std::byte> data) {
    room_.resize(plan_.encoding->worst_bytes(plan_.block_bytes()));
    index_ = index;
    stream_ = std::span(room_).first(encoder_->encode(data, room_));
  }

  /// A row as wide as the block, with zeros to the right of the image.
  const std::byte* whole_row(const PixelView& pixels, std::int64_t row) {
    if (pixels.row_bytes() == std::ssize(padded_row_)) {
      return pixels.row(row);
    }
    // Every narrow block is in the last column, so the zeros are never overwritten.
    std::memcpy(padded_row_.data(), pixels.row(row), pixels.row_bytes());
    return padded_row_.data();
  }

  const FilePlan& plan_;
  OutputFile& output_;
  Appender& appender_;
  BlockTable& table_;
  RowCoder rows_;
  std::unique_ptr<Encoder> encoder_;
  std::vector<std::byte> padded_row_;
  std::vector<std::byte> data_;
  std::vector<std::byte> room_;
  std::int64_t index_ = 0;
  std::span<const std::byte> stream_;
};

/// The directory comes first in the file, and is written last, into room that was left for it.
class TiffSink final : public Sink {
 public:
  TiffSink(const std::filesystem::path& path, FilePlan plan, const OutputFormat& format)
      : plan_(std::move(plan)), output_(path, format.sync), table_(plan_.grid.count()) {
    const std::int64_t start_bytes = std::ssize(file_start(plan_, table_.offsets, table_.lengths));
    if (plan_.encoding == nullptr) {
      lay_out_raw_blocks(start_bytes, raw_method(output_.folder(), format));
      return;
    }
    appender_.emplace(output_.file(), start_bytes);
    if (appends_in_huge_pages(output_.folder(), plan_, format)) {
      appender_->try_huge_pages(start_bytes + plan_.grid.count() *
                                                  plan_.encoding->worst_bytes(plan_.block_bytes()));
    }
  }

  std::unique_ptr<BlockWriter> writer() override {
    if (raw_blocks_) {
      return std::make_unique<UncompressedWriter>(plan_, output_, *raw_blocks_, table_);
    }
    return std::make_unique<CompressingWriter>(plan_, output_, *appender_, table_);
  }

  void finish() override {
    ensure(std::ranges::count(table_.lengths, 0) == 0, "every block was written");
    if (appender_) {
      appender_->finish();
    }
    output_.file().write(0, file_start(plan_, table_.offsets, table_.lengths));
    output_.finish();
  }

  void publish() override { output_.publish(); }

 private:
  void lay_out_raw_blocks(std::int64_t start_bytes, RawBlocks::Method method) {
    // Tiles that start on a page share none with their neighbours.
    constexpr std::int64_t page_bytes = 4096;
    raw_blocks_.emplace(output_.file(), round_up(start_bytes, page_bytes), plan_.grid,
                        plan_.info.pixel_bytes(), method);
    const std::int64_t last = plan_.grid.count() - 1;
    raw_blocks_->make_room(raw_blocks_->offset(last) + plan_.data_bytes(last));
  }

  FilePlan plan_;
  OutputFile output_;
  BlockTable table_;
  std::optional<RawBlocks> raw_blocks_;  ///< One of these two is set.
  std::optional<Appender> appender_;
};

}  // namespace

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format) {
  const FilePlan plan = plan_file(path, info, format);
  if (plan.encoding == nullptr) {
    return RawBlocks::layout(plan.grid, info.pixel_bytes(), raw_method(path, format));
  }
  const bool is_huge = appends_in_huge_pages(path, plan, format);
  // Through system calls a file takes one write at a time, and more threads would spin.
  const int deflated_writers = is_huge ? 8 : 2;
  const bool is_as_device = plan.tiled && plan.encoding == &deflate_encoding && plan.level == 1;
  return {
      .grid = plan.grid,
      .worker_bytes = CompressingWriter::memory_bytes(plan) + (is_huge ? HugePages::page_bytes : 0),
      .is_compressed = true,
      .deflated_writers = is_as_device ? deflated_writers : 0};
}

std::unique_ptr<Sink> create_sink(const std::filesystem::path& path, const ImageInfo& info,
                                  const OutputFormat& format) {
  return std::make_unique<TiffSink>(path, plan_file(path, info, format), format);
}

}  // namespace millrace::io::tiff
