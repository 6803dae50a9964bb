#include <tiff.h>

#include <mutex>
#include <utility>

#include "core/image_info.hpp"
#include "core/units.hpp"
#include "formats/dataset.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/vips/library.hpp"
#include "formats/vips/loaders.hpp"
#include "storage/read_confinement.hpp"

namespace millrace::formats::vips {
namespace {

constexpr int slide_bands = 3;

/// A slide's file, with the confinement that OpenSlide runs under, since it opens that file and
/// others by name.
struct Slide {
  Slide(storage::File opened, const PathSandbox* sandbox)
      : file(std::move(opened)), confinement(file, sandbox, "OpenSlide") {}

  /// Runs `attempt`, which calls libvips and returns whether it succeeded, and throws if it did
  /// not.
  void read(const std::function<bool()>& attempt) const {
    confinement.run([&] {
      if (const std::optional<LibraryError> error = try_libvips(attempt)) {
        file.fail(
            "OpenSlide cannot read the slide ({}); if it is whole, convert it with `bfconvert IN "
            "OUT.ome.tif`",
            error->reason);
      }
    });
  }

  storage::File file;
  storage::ReadConfinement confinement;
};

Owned<VipsImage> load_level(const Slide& slide, int level) {
  VipsImage* rgb = nullptr;
  // The loader's own `rgb` option would make the background black.
  slide.read([&] {
    VipsImage* loaded = nullptr;
    if (vips_call(slide_loader, slide.file.name().c_str(), &loaded, "level", level, "fail_on",
                  VIPS_FAIL_ON_ERROR, nullptr) != 0) {
      return false;
    }
    const Owned<VipsImage> rgba(loaded);
    return vips_extract_band(rgba.get(), &rgb, 0, "n", slide_bands, nullptr) == 0;
  });
  return Owned<VipsImage>(rgb);
}

/// A numeric property of the slide, or 0 if the slide does not state it.
double slide_property(VipsImage* image, const std::string& name) {
  return g_ascii_strtod(text_field(image, "openslide." + name).c_str(), nullptr);
}

Size level_property(VipsImage* image, int level, std::string_view prefix) {
  const auto side_px = [&](const char* side) {
    return static_cast<std::int64_t>(
        slide_property(image, fmt::format("level[{}].{}{}", level, prefix, side)));
  };
  return {side_px("width"), side_px("height")};
}

/// Reads the ICC profile. OpenSlide 3 does not offer it, but a slide that is a TIFF has it in the
/// usual tag.
Blob slide_profile(const storage::File& file) {
  const IfdReader reader(file.duplicate(), IfdReader::Mode::lenient);
  const Fields fields = Ifd(reader).fields({TIFFTAG_ICCPROFILE});
  return fields.empty() ? Blob() : Blob(fields.begin()->second.bytes);
}

/// Chooses a block of whole tiles, about 512 pixels on each side.
Size slide_block(Size tile) {
  constexpr std::int64_t wanted_px = 512;
  const auto side_px = [](std::int64_t tile_px) {
    const bool is_usable = tile_px > 0 && tile_px <= 8 * wanted_px;
    return is_usable ? std::max<std::int64_t>(wanted_px / tile_px, 1) * tile_px : wanted_px;
  };
  return {side_px(tile.width), side_px(tile.height)};
}

Header describe_slide(const Slide& slide, int level) {
  const storage::File& file = slide.file;
  const Owned<VipsImage> full = load_level(slide, 0);
  VipsImage* image = full.get();
  Header header{.info = {.size = {image->Xsize, image->Ysize},
                         .bands = slide_bands,
                         .colour = Colour::rgb,
                         .icc_profile = slide_profile(file)},
                .format = fmt::format("{} slide", text_field(image, "openslide.vendor"))};
  const PixelSize pixel{slide_property(image, "mpp-x"), slide_property(image, "mpp-y")};
  if (pixel.width_um > 0 && pixel.height_um > 0) {
    header.info.metadata.pixel_size = pixel;
  }
  const auto levels = static_cast<int>(slide_property(image, "level-count"));
  for (int index = 0; index < levels && levels > 1; ++index) {
    header.levels.push_back(level_property(image, index, ""));
  }
  if (level >= levels) {
    file.fail("there is no level {}; the slide has {}, counted from 0", level, levels);
  }
  header.info = resized(header.info, level_property(image, level, ""));
  check_limits(file, header.info);

  // Any one reader may fill OpenSlide's cache. A block is held as RGBA in libvips' tiles and in
  // two of its regions.
  constexpr std::int64_t cache_bytes = 32 * mib;
  const Size block = smaller(slide_block(level_property(image, level, "tile-")), header.info.size);
  header.layout = {.grid = {header.info.size, block},
                   .worker_bytes = cache_bytes + 4 * mib + 3 * 4 * block.area(),
                   .is_compressed = true};
  return header;
}

class SlideReader final : public BlockReader {
 public:
  SlideReader(const Slide& slide, const Grid& grid, std::shared_ptr<VipsImage> image)
      : slide_(slide), grid_(grid), image_(std::move(image)) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    ensure(std::ssize(pixels) >= grid_.block.area() * slide_bands, "there is room for a block");
    const PixelView block{pixels.data(), grid_.rect(index), slide_bands,
                          grid_.block.width * slide_bands};
    slide_.read([&] { return read_pixels(image_.get(), block); });
    // libvips would keep rows of tiles as wide as the slide.
    vips_image_minimise_all(image_.get());
  }

 private:
  const Slide& slide_;
  Grid grid_;
  std::shared_ptr<VipsImage> image_;
};

class SlideSource final : public BlockSource {
 public:
  SlideSource(std::shared_ptr<const Slide> slide, int level, Header header)
      : slide_(std::move(slide)), level_(level), header_(std::move(header)) {}

  const Header& header() const override { return header_; }

  std::unique_ptr<BlockReader> reader() const override {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<VipsImage> image = image_.lock();
    if (!image) {
      image_ = image = load_level(*slide_, level_);
    }
    return std::make_unique<SlideReader>(*slide_, header_.layout.grid, std::move(image));
  }

 private:
  std::shared_ptr<const Slide> slide_;
  int level_;
  Header header_;
  mutable std::mutex mutex_;
  /// The readers share one image, since it is slow to open. Its cache is freed with the last
  /// reader.
  mutable std::weak_ptr<VipsImage> image_;
};

class SlideDataset final : public Dataset {
 public:
  SlideDataset(storage::File file, const PathSandbox* sandbox, const ReadOptions& options)
      : slide_(std::make_shared<Slide>(std::move(file), sandbox)),
        level_(options.level),
        header_(describe_slide(*slide_, level_)) {}

  const Planes& planes() const override { return planes_; }
  std::unique_ptr<BlockSource> open_plane(std::int64_t /*page*/) override {
    return std::make_unique<SlideSource>(slide_, level_, header_);
  }

 private:
  std::shared_ptr<const Slide> slide_;
  int level_;
  Header header_;
  Planes planes_;
};

}  // namespace

bool is_slide(const storage::File& file, const PathSandbox* sandbox) {
  start_library();
  bool is_recognised = false;
  if (vips_type_find("VipsOperation", slide_loader) != 0) {
    storage::ReadConfinement(file, sandbox, "OpenSlide").run([&] {
      is_recognised = vips_foreign_is_a(slide_loader, file.name().c_str()) != 0;
    });
  }
  return is_recognised;
}

std::unique_ptr<Dataset> open_slide(storage::File file, const PathSandbox* sandbox,
                                    const ReadOptions& options) {
  check_allowed(file, slide_loader, options);
  return std::make_unique<SlideDataset>(std::move(file), sandbox, options);
}

}  // namespace millrace::formats::vips
