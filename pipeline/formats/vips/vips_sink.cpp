#include "formats/vips/vips_sink.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "formats/dataset.hpp"
#include "formats/jpeg/codec.hpp"
#include "formats/png/codec.hpp"
#include "formats/vips/conversion.hpp"
#include "formats/vips/saving.hpp"

namespace millrace::formats::vips {
namespace {

/// The figures come from measuring resident memory.
std::int64_t writer_bytes(const Saver& saver, const ImageInfo& info) {
  constexpr std::int64_t cached_rows = 448;
  constexpr std::int64_t buffered_rows = 256;
  constexpr std::int64_t codec_rows = 48;
  const auto at_most = [&](std::int64_t rows) { return std::min(rows, info.size.height); };
  const std::int64_t rows =
      at_most(cached_rows) + at_most(buffered_rows) + at_most(saver.held_rows) + codec_rows;
  return saver.fixed_bytes + rows * info.size.width * info.pixel_bytes() +
         info.size.area() * saver.held_bytes_per_px;
}

template <typename Encoding>
class SequentialSink final : public DatasetWriter {
 public:
  SequentialSink(const Saver& saver, const storage::Location& output, ImageInfo info,
                 const OutputFormat& format, const Grid& grid)
      : saver_(saver),
        info_(std::move(info)),
        format_(format),
        grid_(grid),
        output_(output.create(format.sync)) {}

  std::unique_ptr<BlockWriter> writer(Layer /*part*/) override {
    return std::make_unique<Writer>(*this);
  }

  void finish(const Copying& /*copying*/) override {
    ensure(next_index_ == grid_.count(), "every block was written");
    output_.finish();
  }

  void publish() override { output_.publish(format_.made); }

 private:
  class Writer final : public BlockWriter {
   public:
    explicit Writer(SequentialSink& sink) : sink_(sink) {}

    void encode(std::int64_t index, const PixelView& pixels) override {
      index_ = index;
      pixels_ = pixels;
    }
    void write() override { sink_.append(index_, pixels_); }

   private:
    SequentialSink& sink_;
    std::int64_t index_ = 0;
    PixelView pixels_;
  };

  void append(std::int64_t index, const PixelView& pixels) {
    ensure(index == next_index_, "a sequential sink is written downwards");
    ensure(pixels.rect == grid_.rect(index) && pixels.pixel_bytes == info_.pixel_bytes(),
           "the pixels cover their block");
    // The saver's memory is charged to a writer, so it lives from the first write to the last.
    if (!saving_) {
      saving_.emplace(output_.file(), saver_, info_, format_);
    }
    saving_->give(pixels);
    if (index == grid_.count() - 1) {
      saving_->finish();
    }
    ++next_index_;
  }

  const Saver& saver_;
  ImageInfo info_;
  OutputFormat format_;
  Grid grid_;
  storage::OutputFile output_;
  std::optional<Encoding> saving_;
  std::int64_t next_index_ = 0;
};

BlockLayout written_layout(const Saver& saver, const ImageInfo& info) {
  if (saver.name == "PNG") {
    return png::sink_layout(info);
  }
  return {.grid = {info.size, {info.size.width, rows_per_block(info)}},
          .sequential = true,
          .worker_bytes = writer_bytes(saver, info)};
}

std::unique_ptr<DatasetWriter> create_plain_sink(const Saver& saver,
                                                 const storage::Location& output,
                                                 const ImageInfo& info,
                                                 const OutputFormat& format) {
  const Grid grid = written_layout(saver, info).grid;
  if (is_saved_by_libvips(saver, info)) {
    return std::make_unique<SequentialSink<Saving>>(saver, output, info, format, grid);
  }
  if (saver.name == "PNG") {
    return png::create_sink(output, info, format);
  }
  return std::make_unique<SequentialSink<jpeg::Saving>>(saver, output, info, format, grid);
}

}  // namespace

BlockLayout sink_layout(const Saver& saver, const std::filesystem::path& path,
                        const ImageInfo& info, const OutputFormat& format) {
  const Conversion conversion = conversion_for(saver, info);
  check_fit(saver, path, conversion.written, format);
  BlockLayout layout = written_layout(saver, conversion.written);
  if (conversion.function) {
    layout.worker_bytes += 2 * layout.grid.block.area() * conversion.written.pixel_bytes();
  }
  return layout;
}

std::unique_ptr<DatasetWriter> create_sink(const Saver& saver, const storage::Location& output,
                                           const ImageInfo& info, const OutputFormat& format) {
  const Conversion conversion = conversion_for(saver, info);
  check_fit(saver, output.path(), conversion.written, format);
  return converting(create_plain_sink(saver, output, conversion.written, format), conversion);
}

}  // namespace millrace::formats::vips
