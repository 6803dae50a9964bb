#include "formats/spool.hpp"

#include <utility>

#include "formats/raw_blocks.hpp"
#include "storage/temporary_file.hpp"

namespace millrace::formats {
namespace {

/// Shared by the sink and the source, so that either may go first.
struct SpoolFile {
  SpoolFile(const std::filesystem::path& folder, const ImageInfo& info, Size block)
      : header{.info = info, .layout = {.grid = {info.size, block}}, .format = "spool"},
        temporary(folder, fmt::format("a temporary file in {}", folder.string())),
        blocks(temporary.file(), 0, header.layout.grid, info.pixel_bytes()) {
    temporary.drop_name();
    blocks.make_room(blocks.offset(header.layout.grid.count()));
  }

  Header header;
  storage::TemporaryFile temporary;
  RawBlocks blocks;
};

class SpoolWriter final : public BlockWriter {
 public:
  explicit SpoolWriter(const SpoolFile& spool) : spool_(spool) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    index_ = index;
    pixels_ = pixels;
  }
  void write() override { spool_.blocks.write(index_, pixels_); }

 private:
  const SpoolFile& spool_;
  std::int64_t index_ = 0;
  PixelView pixels_;
};

class SpoolSink final : public BlockSink {
 public:
  explicit SpoolSink(std::shared_ptr<const SpoolFile> spool) : spool_(std::move(spool)) {}

  std::unique_ptr<BlockWriter> writer(Layer /*part*/) override {
    return std::make_unique<SpoolWriter>(*spool_);
  }

 private:
  std::shared_ptr<const SpoolFile> spool_;
};

class SpoolReader final : public BlockReader {
 public:
  explicit SpoolReader(const SpoolFile& spool) : spool_(spool) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = spool_.header.layout.grid;
    const std::int64_t bytes =
        grid.rect(index).height * grid.block.width * spool_.header.info.pixel_bytes();
    ensure(std::ssize(pixels) >= bytes, "there is room for a block");
    spool_.temporary.file().read(spool_.blocks.offset(index), pixels.first(bytes));
  }

 private:
  const SpoolFile& spool_;
};

class SpoolSource final : public BlockSource {
 public:
  explicit SpoolSource(std::shared_ptr<const SpoolFile> spool) : spool_(std::move(spool)) {}

  const Header& header() const override { return spool_->header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<SpoolReader>(*spool_);
  }

 private:
  std::shared_ptr<const SpoolFile> spool_;
};

}  // namespace

Spool create_spool(const std::filesystem::path& folder, const ImageInfo& info, Size block) {
  const auto spool = std::make_shared<const SpoolFile>(folder, info, block);
  return {std::make_unique<SpoolSink>(spool), std::make_unique<SpoolSource>(spool)};
}

}  // namespace millrace::formats
