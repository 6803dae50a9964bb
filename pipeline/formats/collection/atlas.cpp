#include "formats/collection/atlas.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "formats/collection/block_cache.hpp"

namespace millrace::formats {
namespace {

/// What the readers of one atlas share.
struct Atlas {
  std::shared_ptr<const FileSet> files;
  std::shared_ptr<const AtlasLayout> layout;
  Header header;
  std::int64_t cache_share_bytes = 0;  ///< What each reader adds to the cache's capacity.
};

/// Recognises the samples that are NaN or a nodata value.
template <typename Sample>
class MissingTest {
 public:
  explicit MissingTest(std::optional<double> nodata)
      : nodata_(std::clamp<double>(nodata.value_or(NAN), std::numeric_limits<Sample>::lowest(),
                                   std::numeric_limits<Sample>::max())) {}

  /// Whether any sample can be missing.
  bool is_needed() const { return std::is_floating_point_v<Sample> || !std::isnan(nodata_); }

  bool operator()(Sample sample) const {
    if constexpr (std::is_floating_point_v<Sample>) {
      // A huge fill value is often declared with few digits.
      const double margin = std::abs(nodata_) >= 1e30 ? 1e-3 * std::abs(nodata_) : 0;
      return std::isnan(sample) || std::abs(sample - static_cast<Sample>(nodata_)) <= margin;
    } else {
      return sample == nodata_;
    }
  }

 private:
  double nodata_;
};

template <typename Sample>
class AtlasReader final : public BlockReader {
 public:
  AtlasReader(const Atlas& atlas, BlockCache& cache)
      : atlas_(atlas), layout_(*atlas.layout), info_(atlas.files->header().info), cache_(cache) {
    cache_.add_capacity(atlas_.cache_share_bytes);
  }
  AtlasReader(const AtlasReader&) = delete;
  AtlasReader& operator=(const AtlasReader&) = delete;
  ~AtlasReader() override { cache_.add_capacity(-atlas_.cache_share_bytes); }

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    auto* const samples = reinterpret_cast<Sample*>(pixels.data());
    std::fill_n(samples, layout_.grid.block.area() * atlas_.header.info.bands, absent());
    const int layer_bands = atlas_.header.info.bands / layout_.layers;
    int layer = 0;
    for (const Patch& patch : layout_.patches(index)) {
      paste(patch, samples + (layout_.overlays ? 0 : layer++) * layer_bands);
    }
  }

 private:
  Sample absent() const {
    using Limits = std::numeric_limits<Sample>;
    if (info_.nodata) {
      return static_cast<Sample>(
          std::clamp<double>(*info_.nodata, Limits::lowest(), Limits::max()));
    }
    return info_.alpha ? Sample{0} : Limits::quiet_NaN();  // That is 0 for an integer.
  }

  void paste(const Patch& patch, Sample* layer) {
    const FileSet::File& file = atlas_.files->file(patch.member);
    const Rect rect = intersection(patch.source, Rect::of(file.grid.image));
    if (rect.empty()) {
      return;
    }
    mask_.resize(file.is_masked ? rect.area() : 0);
    const PixelView mask{mask_.data(), rect, 1, rect.width};
    if (file.is_masked) {
      cache_.visit({patch.member, true}, rect, last_reader_,
                   [&](const PixelView& part) { copy_overlap(part, mask); });
    }
    const MissingTest<Sample> is_missing(file.nodata);
    const int step = atlas_.header.info.bands;
    const bool is_plain =
        step == info_.bands && !is_missing.is_needed() && !file.is_masked && !info_.alpha;
    cache_.visit({patch.member, false}, rect, last_reader_, [&](const PixelView& part) {
      for (std::int64_t y = part.rect.y; y < part.rect.bottom(); ++y) {
        const auto* from = reinterpret_cast<const Sample*>(part.row(y - part.rect.y));
        Sample* to = layer + step * ((patch.y + y - patch.source.y) * layout_.grid.block.width +
                                     patch.x + part.rect.x - patch.source.x);
        if (is_plain) {
          std::copy_n(from, part.rect.width * step, to);
        } else {
          paste_row(from, file.is_masked ? mask.subview(part.rect).row(y - part.rect.y) : nullptr,
                    part.rect.width, is_missing, to);
        }
      }
    });
  }

  void paste_row(const Sample* from, const std::byte* mask, std::int64_t count,
                 const MissingTest<Sample>& is_missing, Sample* to) const {
    const int bands = info_.bands;
    const int step = atlas_.header.info.bands;
    const bool has_validity_band = layout_.has_validity_band;
    const int alpha_band = info_.alpha ? info_.alpha->band : -1;
    const bool tests_samples = is_missing.is_needed();
    // Unless the atlas can mark single samples, a pixel is missing only if all its samples are.
    const bool marks_samples = !info_.alpha && (info_.nodata || std::is_floating_point_v<Sample>);
    for (std::int64_t pixel = 0; pixel < count; ++pixel, from += bands, to += step) {
      if ((mask != nullptr && mask[pixel] == std::byte{0}) ||
          (alpha_band >= 0 && from[alpha_band] == 0) ||
          (tests_samples && std::all_of(from, from + bands, is_missing))) {
        continue;
      }
      for (int band = 0; band < bands; ++band) {
        to[band] = marks_samples && is_missing(from[band]) ? to[band] : from[band];
      }
      if (has_validity_band) {
        to[bands] = 1;
      }
    }
  }

  const Atlas& atlas_;
  const AtlasLayout& layout_;
  const ImageInfo& info_;
  BlockCache& cache_;
  BlockCache::LastReader last_reader_;
  std::vector<std::byte> mask_;
};

class AtlasSource final : public BlockSource {
 public:
  explicit AtlasSource(Atlas atlas)
      : atlas_(std::move(atlas)), cache_(std::make_unique<BlockCache>(atlas_.files)) {}

  const Header& header() const override { return atlas_.header; }

  /// Local files are left alone, since opening them early would close those that are in use.
  std::int64_t read_ahead(std::int64_t index) const override {
    if (!is_url(atlas_.files->file(0).path.native())) {
      return 0;
    }
    for (const Patch& patch : atlas_.layout->patches(index)) {
      const FileSet::File& file = atlas_.files->file(patch.member);
      const Rect rect = intersection(patch.source, Rect::of(file.grid.image));
      cache_->read_ahead({patch.member, false}, rect);
      if (file.is_masked) {
        cache_->read_ahead({patch.member, true}, rect);
      }
    }
    return 0;
  }

  std::unique_ptr<BlockReader> reader() const override {
    return with_sample_type(atlas_.header.info.type, [&]<typename Sample>(Sample) {
      return std::unique_ptr<BlockReader>(std::make_unique<AtlasReader<Sample>>(atlas_, *cache_));
    });
  }

 private:
  Atlas atlas_;
  std::unique_ptr<BlockCache> cache_;
};

/// The files' blocks straddle the atlas's, so the cache should keep a row of them for every layer.
/// A row of tiles is cut short, since at worst each tile is then decoded twice.
std::int64_t wanted_cache_bytes(const FileSet& files, const AtlasLayout& layout) {
  constexpr std::int64_t longest_tile_row_bytes = 48 * mib;
  const Grid& first = files.file(0).grid;
  const std::int64_t rows =
      std::min(first.block.height + layout.grid.block.height, first.image.height);
  const std::int64_t width_px = round_up(layout.grid.image.width, first.image.width);
  const std::int64_t row_bytes = rows * width_px * files.header().info.pixel_bytes();
  return (layout.layers + 1) *
         (first.columns() > 1 ? std::min(row_bytes, longest_tile_row_bytes) : row_bytes);
}

}  // namespace

std::unique_ptr<BlockSource> open_atlas(std::shared_ptr<const FileSet> files,
                                        std::shared_ptr<const AtlasLayout> layout,
                                        const ReadOptions& options) {
  const ImageInfo& shared = files->header().info;
  Header header{.info = {.size = layout->grid.image,
                         .bands = layout->layers * (shared.bands + int{layout->has_validity_band}),
                         .type = shared.type}};
  const std::int64_t block_bytes = files->largest_block_bytes();
  const std::int64_t share_bytes =
      std::max(std::min(wanted_cache_bytes(*files, *layout), options.host_budget_bytes / 3) /
                   options.threads,
               block_bytes);
  // A reader also holds a block that the cache may have let go, and a patch of a mask.
  header.layout = {.grid = layout->grid,
                   .worker_bytes = share_bytes + block_bytes + files->largest_reader_bytes() +
                                   layout->grid.block.area(),
                   .is_compressed = true};
  return std::make_unique<AtlasSource>(
      Atlas{std::move(files), std::move(layout), std::move(header), share_bytes});
}

}  // namespace millrace::formats
