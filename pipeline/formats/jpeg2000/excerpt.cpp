#include "formats/jpeg2000/excerpt.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>
#include "formats/metadata/bytes.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// The tile's coding without its `level` highest resolutions, and with all layers merged into one.
Coding excerpt_coding(Coding coding, int level) {
  coding.order = PacketOrder::lrcp;
  coding.layers = 1;
  for (ComponentCoding& component : coding.components) {
    ensure(component.style.decompositions >= level, "every tile has the chosen level");
    component.style.decompositions -= level;
  }
  return coding;
}

/// Chooses the area and the frame of the excerpt for a window of `tile`.
Excerpt place_excerpt(const Rect& tile, std::span<const Component> components, const Coding& coding,
                      const Rect& window) {
  // Cells of this size reach past any tile, so the limit changes no frame and rules out overflow.
  constexpr std::int64_t largest_side = std::int64_t{1} << 32;
  Excerpt excerpt;
  Size spacing{1, 1};
  Size block{1, 1};
  int decompositions = 0;
  for (std::size_t index = 0; index < components.size(); ++index) {
    const auto [across, down] = components[index].spacing;
    const CodingStyle& style = coding.components[index].style;
    // The area needs a sample of every component, or OpenJPEG refuses it.
    const std::int64_t margin = decoding_margin(style.decompositions, style.wavelet == 0) + 1;
    excerpt.area = bounding(excerpt.area, window.grown(margin * across - 1, margin * down - 1));
    spacing = {std::lcm(spacing.width, across), std::lcm(spacing.height, down)};
    spacing = smaller(spacing, {largest_side, largest_side});
    block = {std::max(block.width, style.code_block.width),
             std::max(block.height, style.code_block.height)};
    decompositions = std::max(decompositions, style.decompositions);
  }
  excerpt.area = intersection(excerpt.area, tile);

  const auto scaled = [&](std::int64_t samples, std::int64_t step) {
    return samples > largest_side / step ? largest_side : samples * step;
  };
  const std::int64_t margin = frame_margin(decompositions);
  const Size cell{scaled(block.width << decompositions, spacing.width),
                  scaled(block.height << decompositions, spacing.height)};
  const Rect needed = intersection(
      tile, excerpt.area.grown(scaled(margin, spacing.width), scaled(margin, spacing.height)));
  excerpt.frame = intersection(tile, area_of(cells_touching(needed, cell), cell));
  return excerpt;
}

std::string image_and_tile_size(const Rect& frame, std::span<const Component> components) {
  std::string fields = pack(0, 2);
  for (const std::int64_t field : {frame.right(), frame.bottom(), frame.x, frame.y, frame.width,
                                   frame.height, frame.x, frame.y}) {
    fields += pack(field, 4);
  }
  fields += pack(components.size(), 2);
  for (const Component& component : components) {
    fields += pack(component.precision.code(), 1) + pack(component.spacing.width, 1) +
              pack(component.spacing.height, 1);
  }
  return std::string(codestream_start) + pack(fields.size() + 2, 2) + fields;
}

/// The code-blocks of a subband on which the given samples of its component depend.
Rect blocks_needed(const Subband& subband, const Rect& samples) {
  if (samples.empty()) {
    return {};
  }
  const Rect below = cells_touching(samples, doubled({1, 1}, subband.depth));
  return cells_touching(intersection(subband.area, below.grown(filter_reach, filter_reach)),
                        subband.code_block);
}

/// Writes the packets of an excerpt. It reads the file only at the end, when their size is known.
class PacketWriter {
 public:
  explicit PacketWriter(const TileIndex& index) : index_(index) {}

  /// Adds a packet for each precinct of `framed`, which is a part of the tile's `stored`.
  void add_resolution(const ResolutionLevel& framed, const ResolutionLevel& stored,
                      const CodingStyle& style, const Rect& samples) {
    for (std::int64_t row = framed.precincts.y; row < framed.precincts.bottom(); ++row) {
      for (std::int64_t column = framed.precincts.x; column < framed.precincts.right(); ++column) {
        HeaderBitWriter header(headers_);
        header.bit(true);
        for (std::size_t each = 0; each < framed.subbands.size(); ++each) {
          const Subband& subband = framed.subbands[each];
          add_subband(header, stored.subbands[each], subband.blocks_in(column, row),
                      blocks_needed(subband, samples), style);
        }
        header.finish();
        packets_.push_back({headers_.size(), bodies_.size()});
      }
    }
  }

  std::int64_t body_bytes() const { return body_bytes_; }
  std::int64_t size_bytes() const { return std::ssize(headers_) + body_bytes_; }

  void append_to(const storage::File& file, std::string& codestream) const {
    PacketEnd start;
    for (const PacketEnd& end : packets_) {
      codestream.append(headers_, start.header, end.header - start.header);
      Extent run;
      for (std::size_t each = start.body; each < end.body; ++each) {
        if (bodies_[each].offset != run.end()) {
          index_.tile.packets.read(file, std::exchange(run, {bodies_[each].offset, 0}), codestream);
        }
        run.bytes += bodies_[each].bytes;
      }
      index_.tile.packets.read(file, run, codestream);
      start = end;
    }
  }

 private:
  /// How much of `headers_` and of `bodies_` is taken once a packet has ended.
  struct PacketEnd {
    std::size_t header = 0;
    std::size_t body = 0;
  };

  struct CodewordSegment {
    int passes = 0;
    std::uint64_t bytes = 0;
  };

  /// Describes the code-blocks of one precinct's subband. Those outside `needed` are left empty.
  void add_subband(HeaderBitWriter& header, const Subband& stored, const Rect& blocks,
                   const Rect& needed, const CodingStyle& style) {
    const Rect kept = intersection(blocks, needed).moved(-blocks.x, -blocks.y);
    if (kept.empty()) {
      // One bit at the root of the tree of first layers excludes every block.
      header.bits(0, blocks.empty() ? 0 : 1);
      return;
    }
    const auto find = [&](std::int64_t x, std::int64_t y) -> const CodeBlock* {
      if (!kept.contains({x, y, 1, 1})) {
        return nullptr;
      }
      const CodeBlock& block = index_.blocks[stored.block_index(blocks.x + x, blocks.y + y)];
      return block.passes > 0 ? &block : nullptr;
    };
    TagTree first_layers(blocks.size());
    TagTree zero_bit_planes(blocks.size());
    for (std::int64_t y = kept.y; y < kept.bottom(); ++y) {
      for (std::int64_t x = kept.x; x < kept.right(); ++x) {
        if (const CodeBlock* block = find(x, y)) {
          first_layers.set(x, y, 0);
          zero_bit_planes.set(x, y, block->zero_bit_planes);
        }
      }
    }
    for (std::int64_t y = 0; y < blocks.height; ++y) {
      for (std::int64_t x = 0; x < blocks.width; ++x) {
        first_layers.write(header, x, y, 1);
        if (const CodeBlock* block = find(x, y)) {
          zero_bit_planes.write(header, x, y, block->zero_bit_planes + 1);
          add_block(header, *block, style);
        }
      }
    }
  }

  void add_block(HeaderBitWriter& header, const CodeBlock& block, const CodingStyle& style) {
    gather_segments(block, style);
    int length_bits = initial_length_bits;
    for (const CodewordSegment& segment : segments_) {
      length_bits = std::max(length_bits, static_cast<int>(std::bit_width(segment.bytes)) -
                                              extra_length_bits(segment.passes));
    }
    header.pass_count(block.passes);
    for (int bits = initial_length_bits; bits < length_bits; ++bits) {
      header.bit(true);
    }
    header.bit(false);
    for (const CodewordSegment& segment : segments_) {
      header.bits(segment.bytes, length_bits + extra_length_bits(segment.passes));
    }
  }

  /// Adds a block's contributions to `bodies_`, and sums them by codeword segment in `segments_`.
  void gather_segments(const CodeBlock& block, const CodingStyle& style) {
    chain_.clear();
    for (std::uint32_t each = block.last_contribution; each != Contribution::none;
         each = chain_.back().previous) {
      chain_.push_back(index_.contributions[each]);
    }
    std::ranges::reverse(chain_);
    segments_.clear();
    int done_passes = 0;
    int segment_end = 0;
    for (const Contribution& contribution : chain_) {
      if (done_passes >= segment_end) {
        segments_.emplace_back();
        segment_end = done_passes + style.passes_in_segment(done_passes);
      }
      const auto passes = static_cast<int>(contribution.passes);
      segments_.back().passes += passes;
      segments_.back().bytes += contribution.bytes;
      done_passes += passes;
      bodies_.push_back({static_cast<std::int64_t>(contribution.offset), contribution.bytes});
      body_bytes_ += contribution.bytes;
    }
  }

  const TileIndex& index_;
  std::string headers_;
  std::deque<Extent> bodies_;
  std::deque<PacketEnd> packets_;
  std::int64_t body_bytes_ = 0;
  std::vector<Contribution> chain_;
  std::vector<CodewordSegment> segments_;
};

}  // namespace

std::int64_t decoding_margin(int decompositions, bool is_irreversible) {
  // OpenJPEG takes the 9/7 filter to reach three samples of a subband, where it can reach four.
  return is_irreversible ? (std::int64_t{1} << decompositions) / 2 : 0;
}

Excerpt make_excerpt(const storage::File& file, const TileIndex& index,
                     std::span<const Component> components, int level, const Rect& window,
                     std::int64_t most_bytes) {
  const Coding coding = excerpt_coding(index.tile.coding, level);
  const Rect tile = at_level(index.tile.area, level);
  const Rect wanted = intersection(window, tile);
  Excerpt excerpt = place_excerpt(tile, components, coding, wanted);

  // A thin tile may have no sample of a subsampled component, and OpenJPEG refuses such an image.
  // The component is then declared without subsampling, and is given no code-blocks.
  std::vector<Component> declared(components.begin(), components.end());
  for (Component& component : declared) {
    if (samples_in(excerpt.frame, component.spacing).empty()) {
      component.spacing = {1, 1};
    }
  }
  const Partition framed(excerpt.frame, declared, coding);
  PacketWriter packets(index);
  for (std::size_t resolution = 0; resolution <= max_decompositions; ++resolution) {
    for (std::size_t each = 0; each < components.size(); ++each) {
      if (resolution < framed.resolutions[each].size()) {
        packets.add_resolution(
            framed.resolutions[each][resolution], index.partition.resolutions[each][resolution],
            coding.components[each].style, samples_in(wanted, components[each].spacing));
      }
    }
  }
  if (packets.body_bytes() > most_bytes) {
    fail_damaged(file, fmt::format("tile {} has code-blocks that are far longer than their samples",
                                   index.tile.index));
  }

  // The only tile-part is part 0 of 1 of tile 0, and leaves its length out.
  std::string& codestream = excerpt.codestream;
  codestream = image_and_tile_size(excerpt.frame, declared) + coding_segments(coding) +
               marker_segment(marker::sot, pack(1, 8)) + pack(marker::sod, 2);
  codestream.reserve(codestream.size() + packets.size_bytes() + 2);
  packets.append_to(file, codestream);
  codestream += pack(marker::eoc, 2);
  return excerpt;
}

}  // namespace millrace::formats::jpeg2000
