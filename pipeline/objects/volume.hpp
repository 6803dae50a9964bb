#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/blocks.hpp"
#include "core/pixel_view.hpp"
#include "objects/blob_spool.hpp"
#include "objects/workspace.hpp"

// Functions whose result at one pixel may depend on any other, such as labelling. A pass reduces
// each tile to a compact summary, a host step concludes from the summaries, and later passes ask
// for the result tile by tile.
namespace millrace::objects {

/// The tiles that are summarised. Small ones need little memory each, and large ones little to keep
/// track of. Shards and resumed runs exchange summaries, so this rule is part of the parts' format.
inline Grid summarised_tiles(Size image) {
  const std::int64_t side_px = image.area() > std::int64_t{1} << 26 ? 512 : 256;
  return {image, smaller(image, {side_px, side_px})};
}

/// The slices of one time point, or a single plane. Its tiles are numbered slice by slice.
struct Volume {
  Grid grid;
  std::int64_t depth = 1;

  std::int64_t tile_count() const { return depth * grid.count(); }
  std::int64_t slice_of(std::int64_t tile) const { return tile / grid.count(); }
  Rect rect_of(std::int64_t tile) const { return grid.rect(tile % grid.count()); }
  std::int64_t tile_at(std::int64_t z, std::int64_t row, std::int64_t column) const {
    return z * grid.count() + row * grid.columns() + column;
  }
  /// The place of a pixel in raster order.
  std::int64_t index_of(std::int64_t z, std::int64_t y, std::int64_t x) const {
    return (z * grid.image.height + y) * grid.image.width + x;
  }
};

/// A blob for each tile of a volume, such as its summary. A result may keep further blobs in
/// `spool`.
struct TileSummaries {
  Volume volume;
  std::shared_ptr<BlobSpool> spool;
  std::vector<SpooledBlob> blobs;

  std::int64_t largest_bytes() const {
    return std::ranges::max(blobs, {}, &SpooledBlob::bytes).bytes;
  }
};

/// The result of a VolumeFunction. Its pixels lie in files, in some compact form.
class VolumeResult {
 public:
  virtual ~VolumeResult() = default;

  /// Sets every pixel of a tile. Thread-safe.
  virtual void fill(std::int64_t tile, const PixelView& pixels) const = 0;
  /// How many objects there are, if the result is their labels.
  virtual std::optional<std::int64_t> object_count() const { return std::nullopt; }
};

using SharedResult = std::shared_ptr<const VolumeResult>;

/// Functions are immutable, and threads share them.
class VolumeFunction {
 public:
  struct Traits {
    SampleType taken_type = SampleType::uint8;
    /// The most that summarise() or VolumeResult::fill() holds, for each pixel of a tile.
    std::int64_t worker_bytes_per_px = 0;
    /// Concluding is so small a part of the work that every shard may repeat it.
    bool can_be_sharded = false;
  };

  explicit VolumeFunction(Traits traits) : traits_(traits) {}
  virtual ~VolumeFunction() = default;

  const Traits& traits() const { return traits_; }

  virtual Bytes summarise(const PixelView& tile) const = 0;
  virtual std::unique_ptr<VolumeResult> conclude(TileSummaries summaries,
                                                 const Workspace& workspace) const = 0;

 private:
  Traits traits_;
};

}  // namespace millrace::objects
