#include "io/vips/vips_source.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "io/image_rules.hpp"
#include "io/vips/loaded_image.hpp"

namespace millrace::io::vips {
namespace {

int number_or(VipsImage* image, const char* name, int if_absent) {
  int value = if_absent;
  if (vips_image_get_typeof(image, name) == G_TYPE_INT) {
    vips_image_get_int(image, name, &value);
  }
  return value;
}

Blob icc_profile_of(VipsImage* image) {
  const void* data = nullptr;
  std::size_t bytes = 0;
  if (vips_image_get_typeof(image, VIPS_META_ICC_NAME) != 0) {
    vips_image_get_blob(image, VIPS_META_ICC_NAME, &data, &bytes);
  }
  return Blob(std::span(static_cast<const std::byte*>(data), bytes));
}

void check_faithful(const File& file, const Loader& loader, VipsImage* image) {
  // The pages of a JPEG 2000 are its levels.
  const int pages = number_or(image, VIPS_META_N_PAGES, 1);
  if (pages > 1 && loader.name != "JPEG 2000") {
    refuse_frames(file, loader.name, pages);
  }
  // libvips shifts such samples up to 16 bits.
  if (loader.name == "HEIF" && image->BandFmt != VIPS_FORMAT_UCHAR) {
    file.fail("HEIF of more than 8 bits is not supported; convert it with `vips copy IN OUT.tif`");
  }
  if (image->BandFmt != VIPS_FORMAT_UCHAR && image->BandFmt != VIPS_FORMAT_USHORT) {
    file.fail("the {} header is damaged: its samples are neither 8 nor 16 bits", loader.name);
  }
}

/// The image once it is upright.
ImageInfo describe(VipsImage* image) {
  ImageInfo info{.size = {image->Xsize, image->Ysize}, .bands = image->Bands};
  if (vips_image_get_orientation_swap(image) != 0) {
    std::swap(info.size.width, info.size.height);
  }
  info.type = image->BandFmt == VIPS_FORMAT_UCHAR ? SampleType::uint8 : SampleType::uint16;
  info.white = default_white(info.type);
  if (image->Type == VIPS_INTERPRETATION_CMYK) {
    info.colour = Colour::cmyk;
  } else if (info.bands >= 3) {
    info.colour = Colour::rgb;
  }
  // In the formats that find_loader admits, a band after the colour can only be alpha.
  if (info.bands > colour_bands(info.colour)) {
    info.alpha = Alpha{.band = info.bands - 1};
  }
  info.icc_profile = icc_profile_of(image);
  return info;
}

/// The figures come from measuring resident memory.
std::int64_t reader_bytes(const File& file, const Loader& loader, const LoadedImage& loaded,
                          const ImageInfo& info) {
  constexpr std::int64_t cached_rows = 528;
  constexpr std::int64_t codec_rows = 48;
  VipsImage* image = loaded.image();
  const std::int64_t rows = std::min<std::int64_t>(image->Ysize, cached_rows) + codec_rows;
  const std::int64_t block_bytes = rows_per_block(info) * info.size.width * info.pixel_bytes();
  std::int64_t bytes =
      loader.fixed_bytes + rows * image->Xsize * info.pixel_bytes() + 3 * block_bytes;

  const std::int64_t samples = info.size.area() * info.bands;
  const std::int64_t image_bytes = info.size.area() * info.pixel_bytes();
  if (loader.held_bytes_per_sample > 0) {
    bytes += samples * loader.held_bytes_per_sample + 2 * file.size_bytes();
  } else if (number_or(image, "jpeg-multiscan", 0) != 0) {
    bytes += samples * 2;  // Its coefficients.
  } else if (number_or(image, "interlaced", 0) != 0) {
    bytes += image_bytes;
  }
  return bytes + (loaded.turns_rows() ? image_bytes : 0);
}

/// libjpeg only warns of corrupt data, so a JPEG fails on warnings. If the warning was harmless,
/// the file is read again from the top, failing only on errors.
class VipsReader final : public BlockReader {
 public:
  VipsReader(const File& file, const Loader& loader, const Header& header)
      : file_(file),
        loader_(loader),
        header_(header),
        fail_on_(loader.name == "JPEG" ? VIPS_FAIL_ON_WARNING : VIPS_FAIL_ON_ERROR) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = header_.layout.grid;
    ensure(index >= next_index_ && index < grid.count(), "a sequential source is read downwards");
    const std::int64_t pixel_bytes = header_.info.pixel_bytes();
    ensure(std::ssize(pixels) >= grid.block.area() * pixel_bytes, "there is room for a block");
    next_index_ = index + 1;

    const PixelView block = PixelView::tight(pixels.data(), grid.rect(index), pixel_bytes);
    if (try_read(block) || (fail_on_ == VIPS_FAIL_ON_WARNING && read_past_warning(block))) {
      return;
    }
    loaded_->fail_damaged(take_complaint().reason);
  }

 private:
  bool read_past_warning(const PixelView& block) {
    // The complaint may by now be mixed with another file's, or gone, so it is drawn again.
    loaded_.reset();
    const std::optional<Complaint> complaint = complaint_about([&] { return try_read(block); });
    if (!complaint) {
      return true;
    }
    if (!complaint->harmless) {
      loaded_->fail_damaged(complaint->reason);
    }
    fail_on_ = VIPS_FAIL_ON_ERROR;
    loaded_.reset();
    return try_read(block);
  }

  bool try_read(const PixelView& block) {
    if (!loaded_) {
      loaded_.emplace(file_, loader_, fail_on_);
      const ImageInfo now = describe(loaded_->image());
      if (now.size != header_.info.size || now.pixel_bytes() != block.pixel_bytes) {
        file_.fail("the file changed while it was being read");
      }
      if (!loaded_->turn_upright()) {
        return false;
      }
    }
    return loaded_->read(block);
  }

  const File& file_;
  const Loader& loader_;
  const Header& header_;
  VipsFailOn fail_on_;
  std::optional<LoadedImage> loaded_;
  std::int64_t next_index_ = 0;
};

class SequentialSource final : public Source {
 public:
  explicit SequentialSource(File file) : file_(std::move(file)), loader_(find_loader(file_)) {
    if (loader_.check) {
      loader_.check(file_);
    }
    const LoadedImage loaded(file_, loader_, VIPS_FAIL_ON_ERROR);
    check_faithful(file_, loader_, loaded.image());
    const ImageInfo info = describe(loaded.image());
    check_limits(file_, info);
    header_ = {.info = info,
               .layout = {.grid = {info.size, {info.size.width, rows_per_block(info)}},
                          .sequential = true,
                          .worker_bytes = reader_bytes(file_, loader_, loaded, info),
                          .is_compressed = true},
               .format = std::string(loader_.name)};
  }

  const Header& header() const override { return header_; }

  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<VipsReader>(file_, loader_, header_);
  }

 private:
  File file_;
  const Loader& loader_;
  Header header_;
};

class VipsFile final : public ImageFile {
 public:
  explicit VipsFile(File file) : file_(std::move(file)) {}

  const Planes& planes() const override { return planes_; }
  std::unique_ptr<Source> open_plane(std::int64_t /*page*/) override {
    return std::make_unique<SequentialSource>(file_.duplicate());
  }

 private:
  File file_;
  Planes planes_;
};

}  // namespace

std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& /*options*/) {
  return std::make_unique<VipsFile>(std::move(file));
}

}  // namespace millrace::io::vips
