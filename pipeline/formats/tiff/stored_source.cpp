#include "formats/tiff/storage.hpp"

#include <algorithm>
#include <utility>

#include "formats/dataset.hpp"
#include "formats/tiff/segment_reader.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t most_strips_in_a_block = 4096;

/// How a StoredSource is read.
struct Reading {
  std::vector<SegmentStorage> channels;
  std::vector<double> absent_values;
  std::int64_t pixel_bytes = 0;
  Grid blocks;
  Pace pace = Pace::whole;

  /// Whether segments are decoded straight into a block.
  bool is_direct() const {
    const SegmentStorage& first = channels.front();
    return channels.size() == 1 && first.layers == 1 && first.packing.is_native();
  }

  template <typename Measure>
  std::int64_t largest(Measure measure) const {
    return measure(*std::ranges::max_element(channels, {}, measure));
  }
  std::int64_t stream_bytes() const {
    return largest(
        [&](const SegmentStorage& storage) { return shared_stream_bytes(storage, pace); });
  }
  std::int64_t packed_bytes() const {
    const auto of_block = [&](const SegmentStorage& each) {
      return each.bytes_of(blocks.block.height);
    };
    return is_direct() ? 0 : largest(of_block);
  }
  /// A stream keeps its place, so each layer needs a reader of its own.
  int readers_of(const SegmentStorage& storage) const {
    return pace == Pace::streamed ? storage.layers : 1;
  }
};

/// Streaming gives up decoding strips side by side, so it waits until a few of them would crowd the
/// budget. A lone strip has less to lose. A tile as wide as the image counts as a strip.
bool has_huge_strips(const Grid& segments, const ImageInfo& info, std::int64_t host_budget_bytes) {
  const std::int64_t limit_bytes = host_budget_bytes / (segments.count() == 1 ? 64 : 16);
  return segments.columns() == 1 && segments.block.height > 1 &&
         segments.block.area() * info.pixel_bytes() > limit_bytes;
}

/// A tile is a block, and strips are joined, or cut where the codec allows it.
Size choose_block(const Reading& reading, const ImageInfo& info, bool is_huge) {
  const SegmentStorage& first = reading.channels.front();
  const Size segment = first.segments.block;
  const bool is_compressed = std::ranges::any_of(reading.channels, &SegmentStorage::is_compressed);
  const bool can_cut = !is_compressed || reading.pace == Pace::streamed;
  if (first.tiled && !(is_huge && can_cut)) {
    return segment;
  }
  ImageInfo padded = info;
  padded.size.width = segment.width;
  const std::int64_t rows =
      std::min(rows_per_block(padded), most_strips_in_a_block * segment.height);
  // Whole strips even past the image's last row, as some writers pad the last strip.
  const std::int64_t step = can_cut ? first.packing.subsampling.height : segment.height;
  return {segment.width, round_up(rows, step)};
}

BlockLayout layout_of(const Reading& reading) {
  BlockLayout layout{.grid = reading.blocks,
                     .sequential = reading.pace == Pace::streamed,
                     .worker_bytes = reading.stream_bytes() + reading.packed_bytes(),
                     .is_compressed = !reading.is_direct()};
  for (const SegmentStorage& storage : reading.channels) {
    layout.worker_bytes +=
        reading.readers_of(storage) * segment_reader_bytes(storage, reading.pace) +
        RowCoder::scratch_bytes(storage.rows);
    layout.is_compressed = layout.is_compressed || storage.is_compressed();
  }
  return layout;
}

Reading choose_reading(Reading whole, const ImageInfo& info, std::int64_t host_budget_bytes) {
  const bool is_huge = has_huge_strips(whole.channels.front().segments, info, host_budget_bytes);
  whole.blocks = {info.size, choose_block(whole, info, is_huge)};
  if (!is_huge || !std::ranges::all_of(whole.channels, can_stream)) {
    return whole;
  }
  Reading streamed = whole;
  streamed.pace = Pace::streamed;
  streamed.blocks.block = choose_block(streamed, info, is_huge);
  // Streaming saves nothing if there is no codec, or if very many bands each need their own.
  const auto held_bytes = [](const Reading& each) {
    return each.blocks.block.area() * each.pixel_bytes + layout_of(each).worker_bytes;
  };
  return held_bytes(streamed) < held_bytes(whole) ? streamed : whole;
}

class StoredReader final : public BlockReader {
 public:
  explicit StoredReader(const Reading& reading)
      : reading_(reading), stream_(reading.stream_bytes()), packed_(reading.packed_bytes()) {
    for (const SegmentStorage& storage : reading.channels) {
      Channel& channel = channels_.emplace_back(Channel{storage, RowCoder(storage.rows)});
      for (int count = reading.readers_of(storage); count > 0; --count) {
        channel.readers.push_back(make_segment_reader(storage, reading.pace, stream_));
      }
    }
  }

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = reading_.blocks;
    const std::int64_t pitch_bytes = grid.block.width * reading_.pixel_bytes;
    ensure(index >= 0 && index < grid.count(), "the block exists");
    ensure(std::ssize(pixels) >= grid.block.height * pitch_bytes, "there is room for a block");
    const std::span<std::byte> room = reading_.is_direct() ? pixels : packed_;
    PixelView bands{pixels.data(), grid.rect(index), reading_.pixel_bytes, pitch_bytes};
    int band = 0;
    for (Channel& channel : channels_) {
      const SamplePacking& packing = channel.storage.packing;
      for (int layer = 0; layer < channel.storage.layers; ++layer) {
        read_layer(channel, layer, room, bands, band);
        bands.data += packing.bands * traits(packing.type).bytes;
        band += packing.bands;
      }
    }
  }

 private:
  struct Channel {
    const SegmentStorage& storage;
    RowCoder rows;
    std::vector<std::unique_ptr<SegmentReader>> readers;
  };

  /// `bands` is the block, from the layer's `first_band` on.
  void read_layer(Channel& channel, int layer, std::span<std::byte> room, const PixelView& bands,
                  int first_band) {
    const SegmentStorage& storage = channel.storage;
    const Grid& grid = storage.segments;
    const Rect cells = grid.span(bands.rect);  // One tile, or a run of strips.
    std::int64_t segment = layer * grid.count() + cells.y * grid.columns() + cells.x;
    const auto part_in = [&](std::int64_t each) {
      return bands.subview(intersection(grid.rect(each % grid.count()), bands.rect));
    };

    pieces_.clear();
    for (const Extent& extent : storage.extents(segment, cells.height)) {
      const PixelView part = part_in(segment);
      if (extent.bytes > 0) {
        const auto rest = room.subspan(storage.bytes_of(part.rect.y - bands.rect.y));
        pieces_.push_back(piece_of(storage, segment, extent, part.rect, rest));
      } else {
        fill_absent(storage.packing, part, first_band);
      }
      ++segment;
    }
    channel.readers[layer % channel.readers.size()]->read(pieces_);

    const std::int64_t row_bytes = storage.row_bytes();
    for (const SegmentPiece& piece : pieces_) {
      for (std::int64_t row = 0; row < piece.rows; ++row) {
        channel.rows.decode(piece.room.data() + row * row_bytes);
      }
      if (!reading_.is_direct()) {
        unpack(storage.packing, piece.room.data(), row_bytes, part_in(piece.segment));
      }
    }
  }

  SegmentPiece piece_of(const SegmentStorage& storage, std::int64_t segment, const Extent& extent,
                        const Rect& part, std::span<std::byte> room) const {
    const bool is_whole = storage.is_compressed() && reading_.pace == Pace::whole;
    return {segment, extent, storage.packing.stored_rows(part.y % storage.segments.block.height),
            storage.packing.stored_rows(part.height),
            room.first(is_whole ? storage.segment_bytes() : storage.bytes_of(part.height))};
  }

  void fill_absent(const SamplePacking& packing, PixelView part, int first_band) const {
    for (int band = first_band; band < first_band + packing.bands; ++band) {
      fill_band(packing.type, reading_.absent_values[band], part);
      part.data += traits(packing.type).bytes;
    }
  }

  const Reading& reading_;
  std::vector<std::byte> stream_;
  std::vector<std::byte> packed_;  ///< One layer of a block, as its codec gives it.
  std::vector<Channel> channels_;
  std::vector<SegmentPiece> pieces_;
};

class StoredSource final : public BlockSource {
 public:
  StoredSource(Reading reading, const ImageInfo& info) : reading_(std::move(reading)) {
    const SegmentStorage& first = reading_.channels.front();
    header_ = {.info = info,
               .layout = layout_of(reading_),
               .format = first.tiff.is_bigtiff() ? "BigTIFF" : "TIFF",
               .compression = first.compression};
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<StoredReader>(reading_);
  }

 private:
  Reading reading_;
  Header header_;
};

}  // namespace

std::unique_ptr<BlockSource> open_stored(std::vector<SegmentStorage> channels,
                                         const ImageInfo& info, std::vector<double> absent_values,
                                         std::int64_t host_budget_bytes) {
  Reading reading{std::move(channels), std::move(absent_values), info.pixel_bytes()};
  return std::make_unique<StoredSource>(choose_reading(std::move(reading), info, host_budget_bytes),
                                        info);
}

}  // namespace millrace::formats::tiff
