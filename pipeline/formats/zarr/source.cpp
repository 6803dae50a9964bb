#include "formats/zarr/source.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <ranges>
#include <utility>

#include "formats/adapters.hpp"
#include "formats/band_copy.hpp"
#include "formats/tiff/interpretation.hpp"
#include "formats/zarr/chunk_reader.hpp"
#include "storage/temporary.hpp"

namespace millrace::formats::zarr {
namespace {

/// The decoded chunks of one slab, which is the planes that share their chunks. The first plane to
/// decode a chunk leaves it in a temporary file for the others. Thread-safe.
class SlabSpool {
 public:
  SlabSpool(std::filesystem::path folder, std::int64_t chunk_bytes)
      : folder_(std::move(folder)), chunk_bytes_(chunk_bytes) {}

  /// Reads part of a chunk that starts at `offset`. Returns false if the chunk is not here.
  bool read(std::int64_t chunk, std::int64_t offset, std::span<std::byte> bytes) {
    std::unique_lock lock(mutex_);
    const auto found = offsets_.find(chunk);
    if (found == offsets_.end()) {
      return false;
    }
    offset += found->second;
    const storage::File& file = file_.value().file();
    lock.unlock();
    file.read(offset, bytes);
    return true;
  }

  void add(std::int64_t chunk, std::span<const std::byte> samples) {
    std::unique_lock lock(mutex_);
    if (!file_) {
      file_
          .emplace(storage::made_if_missing(folder_),
                   fmt::format("a spool in {}", folder_.string()))
          .drop_name();
    }
    const storage::File& file = file_->file();
    const std::int64_t offset = std::exchange(end_, end_ + chunk_bytes_);
    lock.unlock();
    file.write(offset, samples);
    lock.lock();
    offsets_[chunk] = offset;
  }

 private:
  std::filesystem::path folder_;
  std::int64_t chunk_bytes_;
  std::mutex mutex_;
  std::optional<storage::TemporaryFile> file_;
  std::int64_t end_ = 0;
  std::map<std::int64_t, std::int64_t> offsets_;
};

/// What the planes of an image share.
struct Volume {
  Image image;
  std::atomic<bool> has_several_users = false;  ///< More than one plane has been opened.

  std::int64_t bands_in_chunk() const { return image.bands ? image.array.chunk[*image.bands] : 1; }
  /// How many chunks one block takes its bands from.
  std::int64_t chunks_in_block() const {
    return divide_up(image.header.info.bands, bands_in_chunk());
  }
};

struct Plane {
  std::shared_ptr<const Volume> volume;
  Shape slab;                 ///< The position of the plane's first chunk in the grid of chunks.
  std::int64_t first_sample;  ///< Where the plane starts in each of its chunks.
  std::shared_ptr<SlabSpool> spool;  ///< Null if a chunk holds one plane.
};

class PlaneReader final : public BlockReader {
 public:
  explicit PlaneReader(const Plane& plane)
      : plane_(plane),
        image_(plane.volume->image),
        array_(image_.array),
        chunks_(image_.folder, array_, plane.volume->chunks_in_block()) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = image_.header.layout.grid;
    const std::int64_t bands = image_.header.info.bands;
    const std::int64_t sample_bytes = array_.sample_bytes;
    const std::int64_t together = plane_.volume->bands_in_chunk();
    Shape position = plane_.slab;
    position[image_.x] = index % grid.columns();
    position[image_.y] = index / grid.columns();
    for (std::int64_t first = 0; first < bands; first += together) {
      if (image_.bands) {
        position[*image_.bands] = first / together;
      }
      const std::byte* samples = find_samples(position, index * bands + first);
      // An absent chunk repeats the fill value.
      const auto stride = [&](std::optional<std::size_t> dimension) {
        return samples != nullptr && dimension ? array_.strides[*dimension] : 0;
      };
      const BandCopy copy{grid.rect(index).size(), stride(image_.x), stride(image_.y), bands,
                          bands * grid.block.width};
      for (std::int64_t band = first; band < std::min(first + together, bands); ++band) {
        copy(sample_bytes,
             (samples != nullptr ? samples : array_.fill.data()) +
                 (band - first) * stride(image_.bands) * sample_bytes,
             pixels.data() + band * sample_bytes);
      }
    }
  }

 private:
  /// The plane's first sample in a chunk, or null if that is absent. `id` is unique in the slab.
  const std::byte* find_samples(const Shape& position, std::int64_t id) {
    const std::int64_t offset = plane_.first_sample * array_.sample_bytes;
    const bool uses_spool = plane_.spool && plane_.volume->has_several_users;
    if (uses_spool && plane_.spool->read(id, offset, chunks_.buffer().first(plane_bytes()))) {
      return chunks_.buffer().data();
    }
    const std::span<const std::byte> samples = chunks_.read(position);
    if (uses_spool && !samples.empty()) {
      plane_.spool->add(id, samples);
    }
    return samples.empty() ? nullptr : samples.data() + offset;
  }

  /// The bytes of a chunk from a plane's first sample to the end of its last.
  std::int64_t plane_bytes() const {
    const auto reach = [&](std::optional<std::size_t> dimension) {
      return dimension ? (array_.chunk[*dimension] - 1) * array_.strides[*dimension] : 0;
    };
    return (1 + reach(image_.x) + reach(image_.y) + reach(image_.bands)) * array_.sample_bytes;
  }

  const Plane& plane_;
  const Image& image_;
  const Array& array_;
  ChunkReader chunks_;
};

class PlaneSource final : public BlockSource {
 public:
  explicit PlaneSource(Plane plane) : plane_(std::move(plane)) {}

  const Header& header() const override { return plane_.volume->image.header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<PlaneReader>(plane_);
  }

 private:
  Plane plane_;
};

float float_of(std::uint16_t half) {
  const int exponent = half >> 10 & 31;
  const auto fraction = static_cast<float>(half & 1023);
  float size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) {
    size = fraction == 0 ? INFINITY : NAN;
  }
  return half >> 15 == 0 ? size : -size;
}

std::unique_ptr<BlockSource> with_halves_widened(std::unique_ptr<BlockSource> stored) {
  ImageInfo info = stored->header().info;
  info.type = SampleType::float32;
  info.white = default_white(info.type);
  const auto widen = [bands = info.bands](const std::byte* from, std::byte* to,
                                          std::int64_t count) {
    for (std::int64_t index = 0; index < count * bands; ++index) {
      std::uint16_t half = 0;
      std::memcpy(&half, from + 2 * index, sizeof half);
      const float value = float_of(half);
      std::memcpy(to + 4 * index, &value, sizeof value);
    }
  };
  return converted(std::move(stored), info, widen);
}

class ImageDataset final : public Dataset {
 public:
  ImageDataset(Image image, const ReadOptions& options)
      : volume_(new Volume{std::move(image)}),
        spool_folder_(options.spool_folder.empty() ? std::filesystem::temp_directory_path()
                                                   : options.spool_folder) {
    Image& own = volume_->image;
    const Size size = own.header.info.size;
    own.header.layout = {
        .grid = {size, smaller({own.array.chunk[own.x], own.array.chunk[own.y]}, size)},
        .worker_bytes = ChunkReader::held_bytes(own.array, volume_->chunks_in_block()),
        .is_compressed = true};
    check_tile_count(own.folder.name(), own.header.layout.grid);
    if (has_wide_integers() && own.header.info.kind != ImageKind::labels) {
      fail(ErrorKind::file, "{}: 64-bit integer samples are read only as ids, with -I kind=labels",
           own.folder.name());
    }
  }

  const Planes& planes() const override { return volume_->image.planes; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    if (page != first_page_.value_or(page)) {
      volume_->has_several_users = true;
    }
    first_page_ = first_page_.value_or(page);
    std::unique_ptr<BlockSource> source = std::make_unique<PlaneSource>(plane_at(page));
    const Image& image = volume_->image;
    if (has_wide_integers()) {
      return tiff::with_ids_narrowed(std::move(source), image.folder.name());
    }
    const bool has_halves = image.array.sample_kind == 'f' && image.array.sample_bytes == 2;
    return has_halves ? with_halves_widened(std::move(source)) : std::move(source);
  }

 private:
  bool has_wide_integers() const {
    return volume_->image.array.sample_kind != 'f' && volume_->image.array.sample_bytes == 8;
  }

  Plane plane_at(std::int64_t page) {
    const Array& array = volume_->image.array;
    Plane plane{volume_, Shape(array.shape.size()), 0};
    bool is_deep = false;
    for (const std::size_t dimension : std::views::reverse(volume_->image.across_planes)) {
      const std::int64_t position = page % array.shape[dimension];
      page /= array.shape[dimension];
      plane.slab[dimension] = position / array.chunk[dimension];
      plane.first_sample += position % array.chunk[dimension] * array.strides[dimension];
      is_deep = is_deep || std::min(array.chunk[dimension], array.shape[dimension]) > 1;
    }
    if (is_deep) {
      plane.spool = spool_of(plane.slab);
    }
    return plane;
  }

  /// Two slabs are kept, since a job may read one plane ahead of another.
  std::shared_ptr<SlabSpool> spool_of(const Shape& slab) {
    if (spools_[0].first != slab) {
      std::swap(spools_[0], spools_[1]);
    }
    if (spools_[0].first != slab) {
      spools_[0] = {slab,
                    std::make_shared<SlabSpool>(spool_folder_, volume_->image.array.chunk_bytes())};
    }
    return spools_[0].second;
  }

  std::shared_ptr<Volume> volume_;
  std::filesystem::path spool_folder_;
  std::optional<std::int64_t> first_page_;
  std::array<std::pair<Shape, std::shared_ptr<SlabSpool>>, 2> spools_;  ///< The latest comes first.
};

}  // namespace

std::unique_ptr<Dataset> open_planes(Image image, const ReadOptions& options) {
  return std::make_unique<ImageDataset>(std::move(image), options);
}

}  // namespace millrace::formats::zarr
