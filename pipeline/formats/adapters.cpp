#include "formats/adapters.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>
#include "core/error.hpp"
#include "core/image_info.hpp"
#include "core/units.hpp"
#include "formats/metadata/selection.hpp"
#include "formats/raw_blocks.hpp"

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
    header_.layout.streams.reset();
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<ConvertedReader>(*source_, header_.info.pixel_bytes(), function_);
  }
  std::int64_t read_ahead(std::int64_t index) const override { return source_->read_ahead(index); }

 private:
  std::unique_ptr<BlockSource> source_;
  Header header_;
  PixelFunction function_;
};

/// Upright blocks grow up to this size, and an image within it is one block.
constexpr std::int64_t upright_block_bytes = 4 * mib;

/// Copies stored pixels to `to`, which is where they lie in the upright image.
void copy_upright(const Orientation& orientation, const PixelView& from, const PixelView& to) {
  const std::int64_t x_stride = orientation.transposes ? to.pitch_bytes : to.pixel_bytes;
  const std::int64_t y_stride = orientation.transposes ? to.pixel_bytes : to.pitch_bytes;
  const auto [width, height] = from.rect.size();
  for (std::int64_t y = 0; y < height; ++y) {
    std::byte* line = to.data + (orientation.mirrors_y ? height - 1 - y : y) * y_stride;
    for (std::int64_t x = 0; x < width; ++x) {
      std::memcpy(line + (orientation.mirrors_x ? width - 1 - x : x) * x_stride,
                  from.row(y) + x * from.pixel_bytes, from.pixel_bytes);
    }
  }
}

/// Presents a source as tiles that can be read in any order, and again at no cost of decoding. The
/// first read copies the whole source to a spool.
class RetiledSource final : public BlockSource {
 public:
  RetiledSource(std::shared_ptr<const BlockSource> source, std::filesystem::path folder)
      : source_(std::move(source)), folder_(std::move(folder)), header_(source_->header()) {
    constexpr std::int64_t width_px = 512;
    Size block = header_.layout.grid.block;
    if (header_.layout.grid.columns() == 1) {
      block.width = std::min(width_px, header_.info.size.width);
    }
    // Any reader may be the one that makes the copy, so each needs the memory for it.
    header_.layout = {.grid = {header_.info.size, block},
                      .worker_bytes = header_.layout.worker_bytes + header_.block_bytes(),
                      .useful_workers = 4,
                      .is_compressed = true,
                      .is_spooled = true};
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  class Reader final : public BlockReader {
   public:
    explicit Reader(const RetiledSource& source) : source_(source) {}

    void read(std::int64_t index, std::span<std::byte> pixels) override {
      if (!reader_) {
        reader_ = source_.copy().reader();
      }
      reader_->read(index, pixels);
    }

   private:
    const RetiledSource& source_;
    std::unique_ptr<BlockReader> reader_;
  };

  const BlockSource& copy() const {
    const std::scoped_lock lock(mutex_);
    if (!copy_) {
      copy_ = make_copy();
    }
    return *copy_;
  }

  std::unique_ptr<BlockSource> make_copy() const {
    const Grid& tiles = header_.layout.grid;
    const Grid& strips = source_->header().layout.grid;
    const std::int64_t pixel_bytes = header_.info.pixel_bytes();
    Spool spool = create_spool(folder_.empty() ? std::filesystem::temp_directory_path() : folder_,
                               header_.info, tiles.block);
    const std::unique_ptr<BlockReader> reader = source_->reader();
    const std::unique_ptr<BlockWriter> writer = spool.sink->writer({});
    std::vector<std::byte> block(source_->header().block_bytes());
    for (std::int64_t strip = 0; strip < strips.count(); ++strip) {
      reader->read(strip, block);
      const PixelView pixels{block.data(), strips.rect(strip), pixel_bytes,
                             strips.block.width * pixel_bytes};
      for (const std::int64_t tile : tiles.touching(pixels.rect)) {
        writer->encode(tile, pixels.subview(tiles.rect(tile)));
        writer->write();
      }
    }
    return std::move(spool.source);
  }

  std::shared_ptr<const BlockSource> source_;
  std::filesystem::path folder_;
  Header header_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<BlockSource> copy_;
};

class UprightReader final : public BlockReader {
 public:
  UprightReader(const BlockSource& source, Orientation orientation, const Grid& grid)
      : source_(source.header()),
        orientation_(orientation),
        grid_(grid),
        reader_(source.reader()),
        block_(source_.block_bytes()) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& stored = source_.layout.grid;
    const std::int64_t pixel_bytes = source_.info.pixel_bytes();
    ensure(std::ssize(pixels) >= grid_.block.area() * pixel_bytes, "there is room for a block");
    const PixelView to{pixels.data(), grid_.rect(index), pixel_bytes,
                       grid_.block.width * pixel_bytes};
    const Rect wanted = orientation_.to_stored(to.rect, stored.image);
    for (const std::int64_t each : stored.touching(wanted)) {
      reader_->read(each, block_);
      const PixelView from{block_.data(), stored.rect(each), pixel_bytes,
                           stored.block.width * pixel_bytes};
      const Rect shared = intersection(from.rect, wanted);
      copy_upright(orientation_, from.subview(shared),
                   to.subview(orientation_.to_upright(shared, stored.image)));
    }
  }

 private:
  const Header& source_;
  Orientation orientation_;
  Grid grid_;
  std::unique_ptr<BlockReader> reader_;
  std::vector<std::byte> block_;
};

bool is_one_upright_block(const ImageInfo& info) {
  return info.size.area() * info.pixel_bytes() <= upright_block_bytes;
}

/// The size of an upright block, along the stored image's axes. Mirroring shifts the grid, so the
/// stored blocks on each edge of an upright block are decoded twice. Larger blocks make those few.
Size joined_block(const Header& stored, Orientation orientation) {
  const Size image = stored.info.size;
  if (is_one_upright_block(stored.info)) {
    return image;
  }
  Size block = smaller(stored.layout.grid.block, image);
  if (!orientation.mirrors_y && stored.layout.grid.columns() == 1 && !orientation.transposes) {
    return block;
  }
  while (2 * block.area() * stored.info.pixel_bytes() <= upright_block_bytes) {
    const bool widens =
        block.height == image.height || (block.width < block.height && block.width < image.width);
    block = smaller(
        image, widens ? Size{2 * block.width, block.height} : Size{block.width, 2 * block.height});
  }
  return block;
}

class UprightSource final : public BlockSource {
 public:
  UprightSource(std::unique_ptr<BlockSource> source, int exif_orientation)
      : source_(std::move(source)), orientation_(exif_orientation), header_(source_->header()) {
    const Size block = joined_block(header_, orientation_);
    header_.layout.worker_bytes += header_.block_bytes();
    header_.layout.is_compressed = true;
    header_.layout.streams.reset();
    header_.info = oriented(header_.info, exif_orientation);
    remove_previews(header_.info.metadata);
    header_.layout.grid = {header_.info.size, orientation_.transposes ? block.transposed() : block};
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<UprightReader>(*source_, orientation_, header_.layout.grid);
  }

 private:
  std::unique_ptr<BlockSource> source_;
  Orientation orientation_;
  Header header_;
};

/// The pixels of a source in the blocks of another grid.
class RegriddedSource final : public BlockSource {
 public:
  RegriddedSource(std::shared_ptr<const BlockSource> source, Header header,
                  const std::filesystem::path& folder)
      : tiles_(std::move(source), folder), header_(std::move(header)) {}

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<UprightReader>(tiles_, Orientation(1), header_.layout.grid);
  }

 private:
  RetiledSource tiles_;
  Header header_;
};

class DescribedSource final : public BlockSource {
 public:
  DescribedSource(std::shared_ptr<const BlockSource> pixels, Header header, SourceOpener mask)
      : pixels_(std::move(pixels)), header_(std::move(header)), mask_(std::move(mask)) {}

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override { return pixels_->reader(); }
  std::int64_t read_ahead(std::int64_t index) const override { return pixels_->read_ahead(index); }
  std::unique_ptr<BlockSource> open_mask() const override {
    return header_.info.masked ? mask_() : nullptr;
  }

 private:
  std::shared_ptr<const BlockSource> pixels_;
  Header header_;
  SourceOpener mask_;
};

}  // namespace

std::unique_ptr<BlockSource> with_header(std::shared_ptr<const BlockSource> source, Header header,
                                         SourceOpener mask) {
  return std::make_unique<DescribedSource>(std::move(source), std::move(header), std::move(mask));
}

std::unique_ptr<BlockSource> converted(std::unique_ptr<BlockSource> source, const ImageInfo& info,
                                       PixelFunction function) {
  return std::make_unique<ConvertedSource>(std::move(source), info, std::move(function));
}

std::unique_ptr<BlockSource> upright(std::unique_ptr<BlockSource> source, int exif_orientation,
                                     const std::filesystem::path& spool_folder) {
  if (exif_orientation == 1) {
    return source;
  }
  const Orientation orientation(exif_orientation);
  const BlockLayout& layout = source->header().layout;
  const bool needs_other_order = orientation.transposes
                                     ? layout.grid.columns() == 1
                                     : orientation.mirrors_y && layout.sequential;
  if (needs_other_order && !is_one_upright_block(source->header().info)) {
    source = std::make_unique<RetiledSource>(std::move(source), spool_folder);
  }
  return std::make_unique<UprightSource>(std::move(source), exif_orientation);
}

void CommonLayout::add(const Header& plane) {
  const BlockLayout& own = plane.layout;
  regridding_bytes_ = std::max(regridding_bytes_, own.worker_bytes + 2 * plane.block_bytes());
  if (!layout_) {
    layout_ = own;
  }
  is_regridded_ = is_regridded_ || own.grid != layout_->grid;
  if (is_regridded_) {
    layout_ = {.grid = {own.grid.image, smaller({512, 512}, own.grid.image)},
               .worker_bytes = regridding_bytes_,
               .useful_workers = 4,
               .is_compressed = true,
               .is_spooled = true};
    return;
  }
  layout_->sequential |= own.sequential;
  layout_->worker_bytes = std::max(layout_->worker_bytes, own.worker_bytes);
  layout_->useful_workers = std::min(layout_->useful_workers, own.useful_workers);
  layout_->is_compressed |= own.is_compressed;
  layout_->is_spooled |= own.is_spooled;
  if (own.streams != layout_->streams) {
    layout_->streams.reset();
  }
}

std::shared_ptr<const BlockSource> CommonLayout::apply(
    std::shared_ptr<const BlockSource> plane, const std::filesystem::path& spool_folder) const {
  Header header = plane->header();
  if (header.layout == layout_) {
    return plane;
  }
  header.layout = layout_.value();
  if (is_regridded_) {
    return std::make_shared<RegriddedSource>(std::move(plane), std::move(header), spool_folder);
  }
  return with_header(std::move(plane), std::move(header), {});
}

}  // namespace millrace::formats
