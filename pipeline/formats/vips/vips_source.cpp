#include <optional>
#include <utility>

#include "formats/adapters.hpp"
#include "formats/jpeg/reader.hpp"
#include "formats/png/codec.hpp"
#include "formats/vips/description.hpp"
#include "formats/vips/loaders.hpp"

namespace millrace::formats::vips {
namespace {

/// Reads a plane as libvips gives it.
class VipsReader final : public BlockReader {
 public:
  VipsReader(const InspectedFile& inspected, std::int64_t page, const Grid& grid,
             std::int64_t pixel_bytes)
      : inspected_(inspected), page_(page), grid_(grid), pixel_bytes_(pixel_bytes) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    ensure(index >= next_index_ && index < grid_.count(), "a sequential source is read downwards");
    ensure(std::ssize(pixels) >= grid_.block.area() * pixel_bytes_, "there is room for a block");
    next_index_ = index + 1;

    const PixelView block = PixelView::tight(pixels.data(), grid_.rect(index), pixel_bytes_);
    if (const auto error = try_libvips([&] { return try_read(block); })) {
      inspected_.fail_damaged(error->reason);
    }
  }

 private:
  /// Returns whether libvips succeeded. After a failure, the next call starts again from the top.
  bool try_read(const PixelView& block) {
    VipsImage* image = (loaded_ ? *loaded_ : loaded_.emplace(inspected_, page_)).image();
    if (image != nullptr && (Size{image->Xsize, image->Ysize} != grid_.image ||
                             std::cmp_not_equal(VIPS_IMAGE_SIZEOF_PEL(image), pixel_bytes_))) {
      inspected_.file.fail("the file changed while it was being read");
    }
    if (image == nullptr || !read_pixels(image, block)) {
      loaded_.reset();
    }
    return loaded_.has_value();
  }

  const InspectedFile& inspected_;
  std::int64_t page_;
  Grid grid_;
  std::int64_t pixel_bytes_;
  std::optional<LoadedImage> loaded_;
  std::int64_t next_index_ = 0;
};

class FrameReader final : public BlockReader {
 public:
  FrameReader(Animation& animation, std::int64_t page, const Header& header)
      : animation_(animation), page_(page), header_(header) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    ensure(std::ssize(pixels) >= header_.block_bytes(), "there is room for a block");
    animation_.read(page_, PixelView::tight(pixels.data(), header_.layout.grid.rect(index),
                                            header_.info.pixel_bytes()));
  }

 private:
  Animation& animation_;
  std::int64_t page_;
  const Header& header_;
};

class SequentialSource final : public BlockSource {
 public:
  /// `animation` is null unless the plane is one of its frames.
  SequentialSource(std::shared_ptr<const InspectedFile> inspected,
                   std::shared_ptr<Animation> animation, std::int64_t page, Header header)
      : inspected_(std::move(inspected)),
        animation_(std::move(animation)),
        page_(page),
        header_(std::move(header)) {}

  const Header& header() const override { return header_; }

  std::unique_ptr<BlockReader> reader() const override {
    if (animation_) {
      return std::make_unique<FrameReader>(*animation_, page_, header_);
    }
    if (inspected_->loader.name == "JPEG") {
      return jpeg::make_reader(inspected_->file, header_.layout.grid, header_.info.bands);
    }
    if (inspected_->loader.name == "PNG" && png::has_plain_rows(inspected_->file, header_.info)) {
      return png::make_reader(inspected_->file, header_);
    }
    return std::make_unique<VipsReader>(*inspected_, page_, header_.layout.grid,
                                        header_.info.pixel_bytes());
  }

 private:
  std::shared_ptr<const InspectedFile> inspected_;
  std::shared_ptr<Animation> animation_;
  std::int64_t page_;
  Header header_;
};

struct LoadedHeader {
  Header header;
  std::optional<Depth> depth;
  std::int64_t planes = 1;  ///< The planes of the whole file.
};

LoadedHeader load_header(const InspectedFile& inspected, std::int64_t page) {
  std::optional<LoadedImage> loaded;
  VipsImage* image = nullptr;
  if (const std::optional<LibraryError> error = try_libvips([&] {
        image = loaded.emplace(inspected, page).image();
        return image != nullptr;
      })) {
    inspected.fail_damaged(error->reason);
  }
  const std::int64_t pages =
      inspected.loader.has_frames ? number_field(image, VIPS_META_N_PAGES).value_or(1) : 1;
  return {describe_plane(inspected, image), depth_of(inspected, image),
          inspected.inspection.frame_count.value_or(pages)};
}

class VipsDataset final : public Dataset {
 public:
  VipsDataset(InspectedFile inspected, ReadOptions options)
      : inspected_(std::make_shared<const InspectedFile>(std::move(inspected))),
        options_(std::move(options)),
        first_(load_header(*inspected_, 0)),
        planes_{first_.planes} {
    if (planes_.count > max_planes) {
      inspected_->file.fail("it has {} frames; the limit is {}", planes_.count, max_planes);
    }
    if (inspected_->loader.name == "JPEG") {
      first_.header.layout.streams = jpeg::stream_format(inspected_->file);
    }
    ImageInfo& info = first_.header.info;
    if (planes_.count > 1 && inspected_->loader.open_frames != nullptr) {
      animation_ = std::make_shared<Animation>(inspected_, info, planes_.count);
      // libwebp rounds blended frames differently from libvips, which drew them in the first
      // revision.
      if (inspected_->loader.name == "WebP" && info.alpha) {
        info.revision = Revision::second;
      }
    }
  }

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    LoadedHeader loaded = page == 0 || animation_ ? first_ : load_header(*inspected_, page);
    const ImageKind kind = loaded.header.info.kind = options_.kind.value_or(ImageKind::picture);
    const int orientation = options_.orient ? loaded.header.info.metadata.orientation : 1;
    auto source =
        std::make_unique<SequentialSource>(inspected_, animation_, page, std::move(loaded.header));
    return upright(with_samples_for(kind, std::move(source), *inspected_, loaded.depth),
                   orientation, options_.spool_folder);
  }

 private:
  std::shared_ptr<const InspectedFile> inspected_;
  ReadOptions options_;
  LoadedHeader first_;
  Planes planes_;
  std::shared_ptr<Animation> animation_;
};

}  // namespace

std::unique_ptr<Dataset> open_image(storage::File file, const Loader& loader,
                                    const ReadOptions& options) {
  check_allowed(file, loader.operation, options);
  check_full_size(file, options.level, loader.name);
  start_library();
  if (vips_type_find("VipsOperation", loader.operation) == 0) {
    file.fail("the installed libvips cannot read {} (it has no {}); install its module for that",
              loader.name, loader.operation);
  }
  if (!options.expands_palette() && loader.name == "GIF") {
    file.fail(
        "`palette: index` is not supported for a GIF, whose frames may each have a palette, and "
        "every `kind` but picture implies it; set `palette: rgb`, or convert it with "
        "`gdal_translate IN OUT.tif`");
  }
  Inspection inspection = loader.inspect(file);
  const bool reads_indices = !options.expands_palette() && !inspection.metadata.palette.empty();
  return std::make_unique<VipsDataset>(
      InspectedFile{std::move(file), loader, std::move(inspection), reads_indices}, options);
}

}  // namespace millrace::formats::vips
