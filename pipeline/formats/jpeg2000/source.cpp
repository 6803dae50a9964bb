#include "formats/jpeg2000/source.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>
#include "formats/jpeg2000/decoder.hpp"
#include "formats/jpeg2000/excerpt.hpp"
#include "formats/jpeg2000/pixels.hpp"
#include "formats/jpeg2000/reader_thread.hpp"
#include "formats/jpeg2000/tile_index.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// Lets the readers of one tile's windows share its index, which lasts while any of them holds it.
class SharedIndices {
 public:
  explicit SharedIndices(const DescribedFile& described)
      : described_(described), entries_(described.description.codestream.tiles.size()) {}

  /// Thread-safe.
  std::shared_ptr<const TileIndex> get(std::int64_t tile) {
    Entry& entry = entries_[tile];
    const std::scoped_lock lock(entry.mutex);
    std::shared_ptr<const TileIndex> index = entry.index.lock();
    if (!index) {
      // With std::make_shared, the weak pointer would keep the object's own bytes allocated.
      index = std::make_unique<const TileIndex>(
          index_tile(described_.file, described_.description.codestream, tile));
      entry.index = index;
    }
    return index;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::weak_ptr<const TileIndex> index;
  };

  const DescribedFile& described_;
  std::vector<Entry> entries_;
};

void copy_overlap(const Samples& from, const Samples& to) {
  const Rect shared = intersection(from.rect, to.rect);
  for (std::int64_t y = shared.y; y < shared.bottom(); ++y) {
    std::copy_n(from.at(shared.x, y), shared.width, to.at(shared.x, y));
  }
}

class Jpeg2000Reader final : public BlockReader {
 public:
  Jpeg2000Reader(const DescribedFile& described, SharedIndices& indices)
      : described_(described),
        description_(described.description),
        stream_(description_.codestream),
        indices_(indices) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    thread_.run([&] { read_block(index, pixels); });
  }

 private:
  void read_block(std::int64_t index, std::span<std::byte> pixels) {
    const Header& header = description_.header;
    ensure(std::ssize(pixels) >= header.block_bytes(), "there is room for a block");
    const Grid& grid = header.layout.grid;
    const std::int64_t pixel_bytes = header.info.pixel_bytes();
    const PixelView block{pixels.data(), grid.rect(index), pixel_bytes,
                          grid.block.width * pixel_bytes};

    // The window on the reference grid reaches from the first needed sample to the last.
    std::vector<Samples> needed;
    Rect window;
    for (const Component& component : stream_.components) {
      needed.push_back({samples_for(description_, component, block.rect)});
      Rect positions = area_of(needed.back().rect, component.spacing);
      positions.width -= component.spacing.width - 1;
      positions.height -= component.spacing.height - 1;
      window = bounding(window, positions);
    }

    const int threads = described_.layout.threads_for(index);
    const std::vector<std::int64_t> tiles = stream_.tiles_touching(window, description_.level);
    if (tiles.size() == 1) {
      make_pixels(description_, decode(tiles.front(), window, threads).components, block);
      return;
    }
    joined_.resize(needed.size());
    for (std::size_t each = 0; each < needed.size(); ++each) {
      joined_[each].reserve(needed[each].rect.area());
      joined_[each].resize(needed[each].rect.area());
      needed[each].values = joined_[each].data();
    }
    for (const std::int64_t tile : tiles) {
      const DecodedExcerpt decoded = decode(tile, window, threads);
      for (std::size_t each = 0; each < needed.size(); ++each) {
        copy_overlap(decoded.components[each], needed[each]);
      }
    }
    make_pixels(description_, needed, block);
  }

  DecodedExcerpt decode(std::int64_t tile, const Rect& window, int threads) {
    if (!index_ || index_->tile.index != tile) {
      index_.reset();  // A reader has room for only one index.
      index_ = indices_.get(tile);
    }
    const Excerpt excerpt =
        make_excerpt(described_.file, *index_, stream_.components, description_.level, window,
                     described_.layout.most_coded_bytes);
    return decode_excerpt(described_.file, excerpt, stream_.components, threads);
  }

  const DescribedFile& described_;
  const Description& description_;
  const Codestream& stream_;
  SharedIndices& indices_;
  std::shared_ptr<const TileIndex> index_;
  /// By component, the samples of a block that spans several tiles.
  std::vector<std::vector<std::int32_t>> joined_;
  ReaderThread thread_;
};

class Jpeg2000Source final : public BlockSource {
 public:
  explicit Jpeg2000Source(std::shared_ptr<const DescribedFile> described)
      : described_(std::move(described)), indices_(*described_) {}

  const Header& header() const override { return described_->description.header; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<Jpeg2000Reader>(*described_, indices_);
  }

 private:
  std::shared_ptr<const DescribedFile> described_;
  mutable SharedIndices indices_;
};

}  // namespace

std::unique_ptr<BlockSource> open_source(std::shared_ptr<const DescribedFile> described) {
  return std::make_unique<Jpeg2000Source>(std::move(described));
}

}  // namespace millrace::formats::jpeg2000
