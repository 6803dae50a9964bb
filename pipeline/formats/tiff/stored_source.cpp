#include <algorithm>
#include <utility>

#include "formats/dataset.hpp"
#include "formats/tiff/segment_reader.hpp"
#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t max_strips_in_a_block = 4096;

/// The decisions about how a StoredSource is read, which all its readers share.
struct ReadPlan {
  std::vector<SegmentStorage> channels;
  std::vector<double> absent_values;
  std::int64_t pixel_bytes = 0;
  Grid blocks;
  DecodeMode mode = DecodeMode::whole;

  /// Whether segments are decoded straight into a block.
  bool is_direct() const {
    const SegmentStorage& first = channels.front();
    return channels.size() == 1 && first.band_sets == 1 && first.packing.is_native();
  }

  template <typename Measure>
  std::int64_t largest(Measure measure) const {
    return measure(*std::ranges::max_element(channels, {}, measure));
  }
  std::int64_t stream_bytes() const {
    return largest(
        [&](const SegmentStorage& storage) { return shared_stream_bytes(storage, mode); });
  }
  std::int64_t packed_bytes() const {
    const auto of_block = [&](const SegmentStorage& each) {
      return each.bytes_of(blocks.block.height);
    };
    return is_direct() ? 0 : largest(of_block);
  }
  /// A streaming decoder keeps its position, so each band set then needs a reader of its own.
  int readers_of(const SegmentStorage& storage) const {
    return mode == DecodeMode::streamed ? storage.band_sets : 1;
  }
};

/// Whether the strips are large enough to be streamed. Streamed strips cannot be decoded in
/// parallel, so the limit is reached only when a few strips would crowd the budget, or sooner if
/// there is just one. A tile as wide as the image counts as a strip.
bool has_huge_strips(const Grid& segments, const ImageInfo& info, std::int64_t host_budget_bytes) {
  const std::int64_t limit_bytes = host_budget_bytes / (segments.count() == 1 ? 64 : 16);
  return segments.columns() == 1 && segments.block.height > 1 &&
         segments.block.area() * info.pixel_bytes() > limit_bytes;
}

/// Chooses the size of a block. A tile is one block. Small strips are joined, and large strips are
/// cut if the codec allows it.
Size choose_block(const ReadPlan& plan, const ImageInfo& info, bool is_huge) {
  const SegmentStorage& first = plan.channels.front();
  const Size segment = first.segments.block;
  const bool is_compressed = std::ranges::any_of(plan.channels, &SegmentStorage::is_compressed);
  const bool can_cut = !is_compressed || plan.mode == DecodeMode::streamed;
  if (first.tiled && !(is_huge && can_cut)) {
    return segment;
  }
  ImageInfo padded = info;
  padded.size.width = segment.width;
  const std::int64_t rows =
      std::min(rows_per_block(padded), max_strips_in_a_block * segment.height);
  // A block holds whole strips even past the image's last row, since some writers pad the last
  // strip.
  const std::int64_t multiple = can_cut ? first.packing.subsampling.height : segment.height;
  return {segment.width, round_up(rows, multiple)};
}

/// Returns nothing if a device cannot decode the channel's segments.
std::optional<StreamFormat> stream_format(const SegmentStorage& storage) {
  using enum StreamFormat::Codec;
  const bool is_jpeg = storage.scheme == COMPRESSION_JPEG;
  const bool is_lzw = storage.decoding == &lzw_decoding;
  if ((!is_jpeg && !is_lzw && storage.decoding != &deflate_decoding) ||
      !storage.packing.is_native() || storage.bits_reversed) {
    return std::nullopt;
  }
  const StreamFormat::Codec lossless = is_lzw ? lzw : deflate;
  return StreamFormat{.codec = is_jpeg ? jpeg : lossless,
                      .rows = storage.segments.block.height,
                      .bands = storage.packing.bands,
                      .predictor = storage.rows.predictor,
                      .is_swapped = storage.rows.swapped};
}

std::optional<StreamFormat> stream_format(const ReadPlan& plan) {
  const std::optional<StreamFormat> first = stream_format(plan.channels.front());
  const auto is_like_first = [&](const SegmentStorage& each) {
    return stream_format(each) == first;
  };
  return plan.mode == DecodeMode::whole && std::ranges::all_of(plan.channels, is_like_first)
             ? first
             : std::nullopt;
}

BlockLayout layout_of(const ReadPlan& plan) {
  BlockLayout layout{.grid = plan.blocks,
                     .sequential = plan.mode == DecodeMode::streamed,
                     .worker_bytes = plan.stream_bytes() + plan.packed_bytes(),
                     .is_compressed = !plan.is_direct(),
                     .streams = stream_format(plan)};
  for (const SegmentStorage& storage : plan.channels) {
    layout.worker_bytes += plan.readers_of(storage) * segment_reader_bytes(storage, plan.mode) +
                           RowCoder::scratch_bytes(storage.rows);
    layout.is_compressed = layout.is_compressed || storage.is_compressed();
  }
  return layout;
}

ReadPlan choose_read_plan(ReadPlan whole, const ImageInfo& info, std::int64_t host_budget_bytes) {
  const bool is_huge = has_huge_strips(whole.channels.front().segments, info, host_budget_bytes);
  whole.blocks = {info.size, choose_block(whole, info, is_huge)};
  if (!is_huge || !std::ranges::all_of(whole.channels, can_stream)) {
    return whole;
  }
  ReadPlan streamed = whole;
  streamed.mode = DecodeMode::streamed;
  streamed.blocks.block = choose_block(streamed, info, is_huge);
  // Streaming saves no memory if there is no codec, or if very many bands each need a decoder.
  const auto held_bytes = [](const ReadPlan& each) {
    return each.blocks.block.area() * each.pixel_bytes + layout_of(each).worker_bytes;
  };
  return held_bytes(streamed) < held_bytes(whole) ? streamed : whole;
}

struct Segment {
  std::int64_t index = 0;
  Extent extent;
  Rect area;  ///< The segment's pixels that lie in the block.
};

/// Returns a band set's segments in a block: one tile, or a run of strips.
std::vector<Segment> segments_in(const SegmentStorage& storage, int band_set, const Rect& block) {
  const Grid& grid = storage.segments;
  const Rect cells = grid.span(block);
  std::int64_t index = band_set * grid.count() + cells.y * grid.columns() + cells.x;
  std::vector<Segment> segments;
  for (const Extent& extent : storage.extents(index, cells.height)) {
    segments.push_back({index, extent, intersection(grid.rect(index % grid.count()), block)});
    ++index;
  }
  return segments;
}

class StoredReader final : public BlockReader {
 public:
  explicit StoredReader(const ReadPlan& plan)
      : plan_(plan), stream_(plan.stream_bytes()), packed_(plan.packed_bytes()) {
    for (const SegmentStorage& storage : plan.channels) {
      Channel& channel = channels_.emplace_back(Channel{storage, RowCoder(storage.rows)});
      for (int count = plan.readers_of(storage); count > 0; --count) {
        channel.readers.push_back(make_segment_reader(storage, plan.mode, stream_));
      }
    }
  }

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Grid& grid = plan_.blocks;
    const std::int64_t pitch_bytes = grid.block.width * plan_.pixel_bytes;
    ensure(index >= 0 && index < grid.count(), "the block exists");
    ensure(std::ssize(pixels) >= grid.block.height * pitch_bytes, "there is room for a block");
    const std::span<std::byte> out = plan_.is_direct() ? pixels : packed_;
    PixelView bands{pixels.data(), grid.rect(index), plan_.pixel_bytes, pitch_bytes};
    int band = 0;
    for (Channel& channel : channels_) {
      const SamplePacking& packing = channel.storage.packing;
      for (int band_set = 0; band_set < channel.storage.band_sets; ++band_set) {
        read_band_set(channel, band_set, out, bands, band);
        bands.data += packing.bands * traits(packing.type).bytes;
        band += packing.bands;
      }
    }
  }

  std::vector<StreamPiece> locate(std::int64_t index) override {
    const Rect block = plan_.blocks.rect(index);
    std::vector<StreamPiece> pieces;
    int band = 0;
    for (const Channel& channel : channels_) {
      for (int band_set = 0; band_set < channel.storage.band_sets; ++band_set) {
        for (const Segment& segment : segments_in(channel.storage, band_set, block)) {
          pieces.push_back({.file = &channel.storage.tiff.file(),
                            .offset = segment.extent.offset,
                            .bytes = segment.extent.bytes,
                            .rows = segment.area.height,
                            .block_row = segment.area.y - block.y,
                            .first_band = band});
          if (segment.extent.bytes == 0 || !channel.readers.front()->describe(pieces.back())) {
            return {};
          }
        }
        band += channel.storage.packing.bands;
      }
    }
    return pieces;
  }

 private:
  struct Channel {
    const SegmentStorage& storage;
    RowCoder rows;
    std::vector<std::unique_ptr<SegmentReader>> readers;
  };

  /// Reads one band set of a block. `bands` views the block from `first_band` on.
  void read_band_set(Channel& channel, int band_set, std::span<std::byte> out,
                     const PixelView& bands, int first_band) {
    const SegmentStorage& storage = channel.storage;
    const Grid& grid = storage.segments;
    pieces_.clear();
    for (const auto& [segment, extent, area] : segments_in(storage, band_set, bands.rect)) {
      if (extent.bytes > 0) {
        const auto rest = out.subspan(storage.bytes_of(area.y - bands.rect.y));
        pieces_.push_back(piece_of(storage, segment, extent, area, rest));
      } else {
        fill_absent(storage.packing, bands.subview(area), first_band);
      }
    }
    channel.readers[band_set % channel.readers.size()]->read(pieces_);

    const std::int64_t row_bytes = storage.row_bytes();
    for (const SegmentPiece& piece : pieces_) {
      for (std::int64_t row = 0; row < piece.rows; ++row) {
        channel.rows.decode(piece.out.data() + row * row_bytes);
      }
      if (!plan_.is_direct()) {
        const Rect area = intersection(grid.rect(piece.segment % grid.count()), bands.rect);
        unpack(storage.packing, piece.out.data(), row_bytes, bands.subview(area));
      }
    }
  }

  SegmentPiece piece_of(const SegmentStorage& storage, std::int64_t segment, const Extent& extent,
                        const Rect& area, std::span<std::byte> out) const {
    const bool is_whole = storage.is_compressed() && plan_.mode == DecodeMode::whole;
    return {segment, extent, storage.packing.stored_rows(area.y % storage.segments.block.height),
            storage.packing.stored_rows(area.height),
            out.first(is_whole ? storage.segment_bytes() : storage.bytes_of(area.height))};
  }

  void fill_absent(const SamplePacking& packing, PixelView area, int first_band) const {
    for (int band = first_band; band < first_band + packing.bands; ++band) {
      fill_band(packing.type, plan_.absent_values[band], area);
      area.data += traits(packing.type).bytes;
    }
  }

  const ReadPlan& plan_;
  std::vector<std::byte> stream_;
  std::vector<std::byte> packed_;  ///< One band set of a block, as it leaves the codec.
  std::vector<Channel> channels_;
  std::vector<SegmentPiece> pieces_;
};

class StoredSource final : public BlockSource {
 public:
  StoredSource(ReadPlan plan, const ImageInfo& info) : plan_(std::move(plan)) {
    const SegmentStorage& first = plan_.channels.front();
    header_ = {.info = info,
               .layout = layout_of(plan_),
               .format = first.tiff.is_bigtiff() ? "BigTIFF" : "TIFF",
               .compression = first.compression};
  }

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<StoredReader>(plan_);
  }

  /// A segment that is larger than a block is read in order, which the system sees for itself.
  std::int64_t read_ahead(std::int64_t index) const override {
    std::int64_t bytes = 0;
    for (const SegmentStorage& storage : plan_.channels) {
      const bool is_cut = storage.segments.block.height > plan_.blocks.block.height;
      for (int band_set = 0; band_set < storage.band_sets && !is_cut; ++band_set) {
        for (const Segment& segment : segments_in(storage, band_set, plan_.blocks.rect(index))) {
          storage.tiff.file().read_ahead(segment.extent.offset, segment.extent.bytes);
          bytes += segment.extent.bytes;
        }
      }
    }
    return bytes;
  }

 private:
  ReadPlan plan_;
  Header header_;
};

}  // namespace

std::unique_ptr<BlockSource> open_stored(std::vector<SegmentStorage> channels,
                                         const ImageInfo& info, std::vector<double> absent_values,
                                         std::int64_t host_budget_bytes) {
  ReadPlan plan{std::move(channels), std::move(absent_values), info.pixel_bytes()};
  return std::make_unique<StoredSource>(choose_read_plan(std::move(plan), info, host_budget_bytes),
                                        info);
}

}  // namespace millrace::formats::tiff
