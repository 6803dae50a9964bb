#include "formats/gdal/source.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <utility>

namespace millrace::formats::gdal {
namespace {

/// One reader's share of GDAL's block cache. The process has a single cache, which is as large as
/// all shares together while there are any.
class CacheShare {
 public:
  explicit CacheShare(std::int64_t bytes) : bytes_(bytes) { change_total(bytes_); }
  CacheShare(const CacheShare&) = delete;
  CacheShare& operator=(const CacheShare&) = delete;
  ~CacheShare() { change_total(-bytes_); }

 private:
  static void change_total(std::int64_t change_bytes) {
    static std::mutex mutex;
    static std::int64_t total_bytes = 0;
    static std::int64_t earlier_bytes = 0;
    const std::scoped_lock lock(mutex);
    earlier_bytes = total_bytes == 0 ? api().GDALGetCacheMax64() : earlier_bytes;
    total_bytes += change_bytes;
    api().GDALSetCacheMax64(total_bytes == 0 ? earlier_bytes : total_bytes);
  }

  std::int64_t bytes_;
};

/// What the readers of one source share.
struct Reading {
  DatasetAddress address;
  BandsDescription description;
  Header header;
  bool is_mask = false;
  std::int64_t cache_bytes = 0;
};

/// Turns each band's own nodata value into NaN.
template <typename Real>
void unify_nodata(const std::vector<std::optional<double>>& nodata, std::span<std::byte> pixels) {
  const std::span samples(reinterpret_cast<Real*>(pixels.data()), pixels.size() / sizeof(Real));
  for (std::size_t band = 0; band < nodata.size(); ++band) {
    const auto missing = static_cast<Real>(nodata[band].value_or(NAN));
    for (std::size_t at = band; at < samples.size(); at += nodata.size()) {
      samples[at] = samples[at] == missing ? std::numeric_limits<Real>::quiet_NaN() : samples[at];
    }
  }
}

class RasterReader final : public BlockReader {
 public:
  explicit RasterReader(const Reading& reading)
      : reading_(reading), cache_(reading.cache_bytes), raster_(reading.address) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const ImageInfo& info = reading_.header.info;
    const Grid& grid = reading_.header.layout.grid;
    const Rect rect = grid.rect(index);
    const auto x = static_cast<int>(rect.x);
    const auto y = static_cast<int>(rect.y);
    const auto width = static_cast<int>(rect.width);
    const auto height = static_cast<int>(rect.height);
    const std::int64_t row_bytes = grid.block.width * info.pixel_bytes();
    std::vector<int> bands = reading_.description.bands;
    raster_.read([&](GDALDatasetH dataset) {
      if (reading_.is_mask) {
        return api().GDALRasterIOEx(
            api().GDALGetMaskBand(api().GDALGetRasterBand(dataset, bands.front())), GF_Read, x, y,
            width, height, pixels.data(), width, height, GDT_Byte, 1, row_bytes, nullptr);
      }
      return api().GDALDatasetRasterIOEx(dataset, GF_Read, x, y, width, height, pixels.data(),
                                         width, height, data_type_of(info.type), info.bands,
                                         bands.data(), info.pixel_bytes(), row_bytes,
                                         traits(info.type).bytes, nullptr);
    });
    if (!reading_.is_mask && reading_.description.has_mixed_nodata()) {
      (info.type == SampleType::float32
           ? unify_nodata<float>
           : unify_nodata<double>)(reading_.description.nodata, pixels);
    }
  }

 private:
  const Reading& reading_;
  CacheShare cache_;
  Handle raster_;
};

/// Joins stored blocks until a read is worth its overhead, so that each is decoded once.
Size joined_block(const ImageInfo& info, Size stored) {
  constexpr std::int64_t usual_side_px = 512;
  constexpr std::int64_t most_bytes = 4 * mib;
  stored = smaller(stored, info.size);
  if (stored.width == info.size.width) {
    return smaller({stored.width, round_up(rows_per_block(info), stored.height)}, info.size);
  }
  std::int64_t side_px = usual_side_px;
  while (side_px > 1 && side_px * side_px * info.pixel_bytes() > most_bytes) {
    side_px /= 2;
  }
  return smaller({round_up(side_px, stored.width), round_up(side_px, stored.height)}, info.size);
}

void lay_out(Reading& reading, const ReadOptions& options) {
  const ImageInfo& info = reading.header.info;
  const std::string& driver = reading.description.driver;
  BlockLayout& layout = reading.header.layout;
  layout = {.grid = {info.size, joined_block(info, reading.description.stored_block)},
            .is_compressed = true};
  const std::int64_t block_bytes = reading.header.block_bytes();
  // The blocks of a VRT's sources are not its own, so the cache must keep them for later reads.
  const std::int64_t spare_bytes =
      driver == "VRT" ? std::min(options.host_budget_bytes / 8 / options.threads, 64 * mib) : 0;
  reading.cache_bytes = std::max(2 * block_bytes, spare_bytes);
  // A driver may have a buffer or two of a block, and the handle has a few megabytes of its own.
  layout.worker_bytes = reading.cache_bytes + 2 * block_bytes + 2 * mib;
  if (driver == "GRIB") {
    // GRIB decodes a band whole, into doubles, and keeps a copy.
    layout.worker_bytes += 2 * info.size.area() * std::int64_t{sizeof(double)};
  }
  // These drivers hold one lock for the whole process, or would each decode all of the file.
  for (const char* serial : {"GRIB", "netCDF", "HDF4Image", "HDF5Image", "AAIGrid", "XYZ"}) {
    layout.useful_workers = driver == serial ? 1 : layout.useful_workers;
  }
}

class RasterSource final : public BlockSource {
 public:
  RasterSource(Reading reading, ReadOptions options)
      : reading_(std::move(reading)), options_(std::move(options)) {
    lay_out(reading_, options_);
  }

  const Header& header() const override { return reading_.header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<RasterReader>(reading_);
  }
  std::unique_ptr<BlockSource> open_mask() const override {
    const ImageInfo& info = header().info;
    return info.masked
               ? gdal::open_mask(reading_.address, reading_.description, info.size, options_)
               : nullptr;
  }

 private:
  Reading reading_;
  ReadOptions options_;
};

}  // namespace

std::unique_ptr<BlockSource> open_bands(const DatasetAddress& address,
                                        const BandsDescription& description, Header header,
                                        const ReadOptions& options) {
  if (description.has_mixed_nodata()) {
    ImageInfo& info = header.info;
    const bool fits_float32 = traits(info.type).bytes <= 2 || info.type == SampleType::float32;
    info.type = fits_float32 ? SampleType::float32 : SampleType::float64;
    info.nodata = NAN;
  }
  return std::make_unique<RasterSource>(Reading{address, description, std::move(header)}, options);
}

std::unique_ptr<BlockSource> open_mask(const DatasetAddress& address,
                                       const BandsDescription& description, Size size,
                                       const ReadOptions& options) {
  return std::make_unique<RasterSource>(Reading{address, description, {{.size = size}}, true},
                                        options);
}

}  // namespace millrace::formats::gdal
