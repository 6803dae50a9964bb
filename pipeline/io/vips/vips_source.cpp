#include "io/vips/vips_source.hpp"

#include <optional>
#include <utility>

#include "io/jpeg/reader.hpp"
#include "io/oriented_source.hpp"
#include "io/png/reader.hpp"
#include "io/vips/description.hpp"

namespace millrace::io::vips {
namespace {

/// Reads a plane as it is stored. libjpeg only warns of corrupt data, so a JPEG fails on warnings.
/// If the warning was harmless, the file is read again from the top, failing only on errors.
class VipsReader final : public BlockReader {
 public:
  VipsReader(const InspectedFile& inspected, std::int64_t page, const Grid& grid,
             std::int64_t pixel_bytes)
      : inspected_(inspected),
        page_(page),
        grid_(grid),
        pixel_bytes_(pixel_bytes),
        fail_on_(inspected.loader.name == "JPEG" ? VIPS_FAIL_ON_WARNING : VIPS_FAIL_ON_ERROR) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    ensure(index >= next_index_ && index < grid_.count(), "a sequential source is read downwards");
    ensure(std::ssize(pixels) >= grid_.block.area() * pixel_bytes_, "there is room for a block");
    next_index_ = index + 1;

    const PixelView block = PixelView::tight(pixels.data(), grid_.rect(index), pixel_bytes_);
    if (const auto complaint = complaint_about([&] { return try_read(block); })) {
      inspected_.fail_damaged(complaint->reason);
    }
  }

 private:
  /// After a failure, the next try starts from the top.
  bool try_read(const PixelView& block) {
    VipsImage* image = (loaded_ ? *loaded_ : loaded_.emplace(inspected_, page_, fail_on_)).image();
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
  VipsFailOn fail_on_;
  std::optional<LoadedImage> loaded_;
  std::int64_t next_index_ = 0;
};

class SequentialSource final : public Source {
 public:
  SequentialSource(std::shared_ptr<const InspectedFile> inspected, std::int64_t page, Header header)
      : inspected_(std::move(inspected)), page_(page), header_(std::move(header)) {}

  const Header& header() const override { return header_; }

  std::unique_ptr<BlockReader> reader() const override {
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
  std::int64_t page_;
  Header header_;
};

class VipsFile final : public ImageFile {
 public:
  VipsFile(InspectedFile inspected, ReadOptions options)
      : inspected_(std::make_shared<const InspectedFile>(std::move(inspected))),
        options_(std::move(options)),
        first_(read_header(0)) {}

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<Source> open_plane(std::int64_t page) override {
    Header header = page == 0 ? first_ : read_header(page);
    const int orientation = options_.orient ? header.info.metadata.orientation : 1;
    return upright(std::make_unique<SequentialSource>(inspected_, page, std::move(header)),
                   orientation, options_.spool_folder);
  }

 private:
  /// Counts the planes too.
  Header read_header(std::int64_t page) {
    std::optional<LoadedImage> loaded;
    if (const std::optional<Complaint> complaint = complaint_about([&] {
          return loaded.emplace(*inspected_, page, VIPS_FAIL_ON_ERROR).image() != nullptr;
        })) {
      inspected_->fail_damaged(complaint->reason);
    }
    if (inspected_->loader.has_frames) {
      planes_.count = number_field(loaded->image(), VIPS_META_N_PAGES).value_or(1);
    }
    return describe_plane(*inspected_, *loaded);
  }

  std::shared_ptr<const InspectedFile> inspected_;
  ReadOptions options_;
  Planes planes_;
  Header first_;
};

}  // namespace

std::unique_ptr<ImageFile> open_image(File file, const Loader& loader, const ReadOptions& options) {
  check_allowed(file, loader.operation, options);
  if (options.level != 0) {
    file.fail("there is no level {}; a {} is read at its full size only, so use a `resize` stage",
              options.level, loader.name);
  }
  if (!options.expands_palette() && loader.name == "GIF") {
    file.fail(
        "`palette: index` is not supported for a GIF, whose frames may each have a palette; "
        "convert it with `gdal_translate IN OUT.tif`");
  }
  Inspection inspection = loader.inspect(file);
  const bool reads_indices = !options.expands_palette() && !inspection.metadata.palette.empty();
  return std::make_unique<VipsFile>(
      InspectedFile{std::move(file), loader, std::move(inspection), reads_indices}, options);
}

}  // namespace millrace::io::vips
