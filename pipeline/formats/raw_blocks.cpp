#include "formats/raw_blocks.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>
#include "formats/direct_writer.hpp"
#include "storage/mapped_write.hpp"
#include "storage/temporary.hpp"

namespace millrace::formats {
namespace {

/// Gathers the pieces of one range of a file into few system calls, with no heap memory.
class GatheredWrite {
 public:
  GatheredWrite(const storage::File& file, std::int64_t offset)
      : file_(file), start_(offset), end_(offset) {}

  void add(const std::byte* data, std::int64_t bytes) {
    if (count_ == pieces_.size()) {
      flush();
    }
    pieces_[count_++] = {const_cast<std::byte*>(data), static_cast<std::size_t>(bytes)};
    end_ += bytes;
  }

  void add_zeros(std::int64_t bytes) {
    static constexpr std::array<std::byte, 8192> zeros{};
    for (; bytes > 0; bytes -= std::ssize(zeros)) {
      add(zeros.data(), std::min(bytes, std::ssize(zeros)));
    }
  }

  void flush() {
    file_.write_pieces(start_, std::span(pieces_).first(count_));
    start_ = end_;
    count_ = 0;
  }

 private:
  const storage::File& file_;
  std::int64_t start_;
  std::int64_t end_;
  std::array<iovec, IOV_MAX> pieces_{};
  std::size_t count_ = 0;
};

template <typename Write>
void write_rows(Write write, const PixelView& pixels, std::int64_t padding_bytes) {
  if (padding_bytes == 0 && pixels.pitch_bytes == pixels.row_bytes()) {
    write.add(pixels.data, pixels.rect.height * pixels.row_bytes());
  } else {
    for (std::int64_t row = 0; row < pixels.rect.height; ++row) {
      write.add(pixels.row(row), pixels.row_bytes());
      write.add_zeros(padding_bytes);
    }
  }
  write.flush();
}

}  // namespace

BlockLayout RawBlocks::layout(const Grid& grid, std::int64_t pixel_bytes, Method method) {
  if (method == Method::huge_pages) {
    return {.grid = grid, .worker_bytes = storage::HugePages::page_bytes, .useful_workers = 16};
  }
  if (method == Method::mapping) {
    return {.grid = grid,
            .worker_bytes =
                std::min(grid.block.area() * pixel_bytes, storage::MappedWrite::window_bytes),
            .useful_workers = 8};
  }
  // Linux lets one thread at a time write to a file, and those that wait for it slow it down.
  // A second writer takes over at once from the first, and a third starts the writeback.
  return {.grid = grid, .useful_workers = 3};
}

void RawBlocks::make_room(std::int64_t size_bytes) {
  file_.resize(size_bytes);
  if (method_ == Method::huge_pages) {
    huge_pages_ = storage::HugePages::try_on(file_, size_bytes);
    method_ = huge_pages_ ? method_ : Method::mapping;
  }
  if (method_ == Method::mapping) {
    file_.reserve(0, size_bytes);
  }
}

void RawBlocks::write(std::int64_t index, const PixelView& pixels) const {
  ensure(pixels.rect == grid_.rect(index) && pixels.pixel_bytes == pixel_bytes_,
         "the pixels cover their block");
  const std::int64_t padding_bytes = grid_.block.width * pixel_bytes_ - pixels.row_bytes();
  if (method_ == Method::huge_pages) {
    write_rows(storage::HugePages::Write(*huge_pages_, offset(index)), pixels, padding_bytes);
  } else if (method_ == Method::mapping) {
    write_rows(storage::MappedWrite(file_, offset(index)), pixels, padding_bytes);
  } else {
    write_rows(GatheredWrite(file_, offset(index)), pixels, padding_bytes);
  }
}

/// Sinks and sources share the file, so that any of them may be destroyed first.
struct SpoolFile {
  SpoolFile(const std::filesystem::path& folder, const ImageInfo& info, Size block,
            std::int64_t slots)
      : header{.info = info, .layout = {.grid = {info.size, block}}, .format = "spool"},
        temporary(storage::made_if_missing(folder),
                  fmt::format("a temporary file in {}", folder.string())) {
    temporary.drop_name();
    temporary.file().resize(blocks_of(slots).offset(0));
  }

  RawBlocks blocks_of(std::int64_t slot) const {
    const Grid& grid = header.layout.grid;
    return {temporary.file(), slot * grid.count() * header.block_bytes(), grid,
            header.info.pixel_bytes()};
  }

  Header header;
  storage::TemporaryFile temporary;
};

namespace {

class SpoolSink final : public BlockSink {
 public:
  SpoolSink(std::shared_ptr<const SpoolFile> spool, std::int64_t slot)
      : spool_(std::move(spool)), blocks_(spool_->blocks_of(slot)) {}

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<DirectWriter>(
        [this](std::int64_t index, const PixelView& pixels) { blocks_.write(index, pixels); });
  }

 private:
  std::shared_ptr<const SpoolFile> spool_;
  RawBlocks blocks_;
};

class SpoolReader final : public BlockReader {
 public:
  SpoolReader(const SpoolFile& spool, const std::vector<std::int64_t>& slots)
      : spool_(spool), slots_(slots) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = spool_.header.layout.grid;
    const std::int64_t bytes =
        grid.rect(index).height * grid.block.width * spool_.header.info.pixel_bytes();
    for (std::int64_t nth = 0; nth < std::ssize(slots_); ++nth) {
      const std::int64_t start = nth * spool_.header.block_bytes();
      ensure(std::ssize(pixels) >= start + bytes, "there is room for a block");
      spool_.temporary.file().read(spool_.blocks_of(slots_[nth]).offset(index),
                                   pixels.subspan(start, bytes));
    }
  }

 private:
  const SpoolFile& spool_;
  const std::vector<std::int64_t>& slots_;
};

class SpoolSource final : public BlockSource {
 public:
  SpoolSource(std::shared_ptr<const SpoolFile> spool, std::vector<std::int64_t> slots)
      : spool_(std::move(spool)), slots_(std::move(slots)) {}

  const Header& header() const override { return spool_->header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<SpoolReader>(*spool_, slots_);
  }

 private:
  std::shared_ptr<const SpoolFile> spool_;
  std::vector<std::int64_t> slots_;
};

}  // namespace

Spool create_spool(const std::filesystem::path& folder, const ImageInfo& info, Size block) {
  const PlaneSpool spool(folder, info, block, 1);
  return {spool.sink(0), spool.source({0})};
}

PlaneSpool::PlaneSpool(const std::filesystem::path& folder, const ImageInfo& info, Size block,
                       std::int64_t slots)
    : file_(std::make_shared<const SpoolFile>(folder, info, block, slots)) {}

std::unique_ptr<BlockSink> PlaneSpool::sink(std::int64_t slot) const {
  return std::make_unique<SpoolSink>(file_, slot);
}

std::unique_ptr<BlockSource> PlaneSpool::source(std::vector<std::int64_t> slots) const {
  return std::make_unique<SpoolSource>(file_, std::move(slots));
}

}  // namespace millrace::formats
