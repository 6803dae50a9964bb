#include "formats/jpeg2000/tile_index.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

namespace millrace::formats::jpeg2000 {
namespace {

struct SubbandTrees {
  TagTree first_layers;
  TagTree zero_bit_planes;
};

struct Precinct {
  int component = 0;
  int resolution = 0;
  std::int64_t column = 0;
  std::int64_t row = 0;
  /// Where the orders that go by position meet it, on the reference grid.
  std::int64_t x = 0;
  std::int64_t y = 0;
  int next_layer = 0;
  std::vector<SubbandTrees> trees;  ///< They exist from its first header to its last.
};

std::vector<Precinct> list_precincts(const TileIndex& index) {
  std::vector<Precinct> precincts;
  precincts.reserve(index.partition.precinct_count);
  const auto& resolutions = index.partition.resolutions;
  for (int component = 0; component < std::ssize(resolutions); ++component) {
    for (int resolution = 0; resolution < std::ssize(resolutions[component]); ++resolution) {
      const Rect& cells = resolutions[component][resolution].precincts;
      const Size spacing = resolutions[component][resolution].precinct_spacing;
      for (std::int64_t row = cells.y; row < cells.bottom(); ++row) {
        for (std::int64_t column = cells.x; column < cells.right(); ++column) {
          precincts.push_back({component, resolution, column, row,
                               std::max(column * spacing.width, index.tile.area.x),
                               std::max(row * spacing.height, index.tile.area.y)});
        }
      }
    }
  }
  return precincts;
}

/// The loops of a packet order without that over layers, as a key to sort precincts by.
std::array<std::int64_t, 4> sort_key(const Precinct& each, PacketOrder order) {
  switch (order) {
    case PacketOrder::rpcl:
      return {each.resolution, each.y, each.x, each.component};
    case PacketOrder::pcrl:
      return {each.y, each.x, each.component, each.resolution};
    case PacketOrder::cprl:
      return {each.component, each.y, each.x, each.resolution};
    default:
      return {each.resolution, each.component, each.row, each.column};
  }
}

/// Whether two precincts lie within the same run of a packet order's loop over layers.
bool share_layer_loop(const Precinct& a, const Precinct& b, PacketOrder order) {
  return order == PacketOrder::lrcp || (order == PacketOrder::rlcp && a.resolution == b.resolution);
}

class PacketParser {
 public:
  PacketParser(const storage::File& file, TileIndex& index)
      : file_(file),
        index_(index),
        tile_(index.tile),
        packets_(file, tile_.packets),
        packed_headers_(file, tile_.packed_headers),
        headers_(tile_.packed_headers.size_bytes() > 0 ? packed_headers_ : packets_) {}

  void parse() {
    // Every precinct has a header of at least one byte, so the file's size bounds their list.
    if (index_.partition.precinct_count > headers_.left_bytes()) {
      fail("has too few bytes for its size");
    }
    // A header of one byte can cost a visit to every code-block. No real file comes near this.
    visits_left_ = 256 * (index_.partition.block_count + headers_.left_bytes());
    index_.blocks.resize(index_.partition.block_count);
    precincts_ = list_precincts(index_);

    if (tile_.coding.progressions.empty()) {
      follow({.order = tile_.coding.order});
    }
    for (const Progression& progression : tile_.coding.progressions) {
      follow(progression);
    }

    // An encoder may leave the last quality layers out, but lost parts must not pass for that.
    const auto is_absent = [](const Precinct& precinct) { return precinct.next_layer == 0; };
    if ((has_run_out_ && !tile_.has_stated_size) || std::ranges::any_of(precincts_, is_absent)) {
      fail("ends before its last packet");
    }
    constexpr std::int64_t most_padding_bytes = 8;
    if (packets_.left_bytes() > most_padding_bytes) {
      fail("has bytes that belong to no packet");
    }
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    fail_damaged(file_, fmt::format("tile {} {}", tile_.index, problem));
  }

  void follow(const Progression& progression) {
    std::vector<Precinct*> chosen;
    for (Precinct& each : precincts_) {
      if (each.resolution >= progression.first_resolution &&
          each.resolution < progression.end_resolution &&
          each.component >= progression.first_component &&
          each.component < progression.end_component) {
        chosen.push_back(&each);
      }
    }
    const PacketOrder order = progression.order;
    std::ranges::sort(chosen, {}, [&](const Precinct* each) { return sort_key(*each, order); });
    for (auto first = chosen.begin(); first != chosen.end();) {
      const auto end = std::find_if(first + 1, chosen.end(), [&](const Precinct* each) {
        return !share_layer_loop(**first, *each, order);
      });
      read_layers({first, end}, std::min(progression.end_layer, tile_.coding.layers));
      first = end;
    }
  }

  void read_layers(std::span<Precinct* const> precincts, int end_layer) {
    for (int layer = 0; layer < end_layer && !has_run_out_; ++layer) {
      for (Precinct* precinct : precincts) {
        if (precinct->next_layer == layer) {
          read_packet(*precinct);
        }
      }
    }
  }

  void read_packet(Precinct& precinct) {
    if (headers_.left_bytes() == 0) {
      has_run_out_ = true;
      return;
    }
    if (packets_.take_marker(marker::sop)) {
      packets_.skip(4);
    }
    const std::size_t first_new = index_.contributions.size();
    HeaderBitReader header(headers_);
    if (header.bit()) {
      read_subbands(header, precinct);
    }
    header.finish();
    headers_.take_marker(marker::eph);
    for (std::size_t each = first_new; each < index_.contributions.size(); ++each) {
      Contribution& contribution = index_.contributions[each];
      contribution.offset =
          packets_.position() & ((std::uint64_t{1} << Contribution::offset_bits) - 1);
      packets_.skip(contribution.bytes);
    }
    if (++precinct.next_layer == tile_.coding.layers) {
      precinct.trees.clear();
      precinct.trees.shrink_to_fit();
    }
  }

  void read_subbands(HeaderBitReader& header, Precinct& precinct) {
    const std::vector<Subband>& subbands =
        index_.partition.resolutions[precinct.component][precinct.resolution].subbands;
    precinct.trees.reserve(subbands.size());
    for (std::size_t each = 0; each < subbands.size(); ++each) {
      const Rect blocks = subbands[each].blocks_in(precinct.column, precinct.row);
      visits_left_ -= blocks.area();
      if (visits_left_ < 0) {
        fail("has far more quality layers than its bytes can fill");
      }
      if (each == precinct.trees.size()) {
        precinct.trees.push_back({TagTree(blocks.size()), TagTree(blocks.size())});
      }
      for (std::int64_t y = 0; y < blocks.height; ++y) {
        for (std::int64_t x = 0; x < blocks.width; ++x) {
          CodeBlock& block = index_.blocks[subbands[each].block_index(blocks.x + x, blocks.y + y)];
          if (block.passes > 0
                  ? header.bit()
                  : read_first_inclusion(header, precinct.trees[each], x, y, precinct, block)) {
            read_contributions(header, tile_.coding.components[precinct.component].style, block);
          }
        }
      }
    }
  }

  /// Returns whether the packet is the first to hold a part of the code-block.
  bool read_first_inclusion(HeaderBitReader& header, SubbandTrees& trees, std::int64_t x,
                            std::int64_t y, const Precinct& precinct, CodeBlock& block) const {
    if (!trees.first_layers.read(header, x, y, precinct.next_layer + 1)) {
      return false;
    }
    // A subband has up to 37 bit-planes, and a region of interest can shift them by 255.
    constexpr int too_many_bit_planes = 300;
    const std::optional<int> planes = trees.zero_bit_planes.read(header, x, y, too_many_bit_planes);
    if (!planes) {
      fail("has a code-block with too many bit-planes");
    }
    block.zero_bit_planes = static_cast<std::uint16_t>(*planes);
    return true;
  }

  void read_contributions(HeaderBitReader& header, const CodingStyle& style, CodeBlock& block) {
    constexpr int most_length_bits = 32;
    int new_passes = header.pass_count();
    if (block.passes + new_passes > max_passes) {
      fail("has a code-block with too many bit-planes");
    }
    while (block.length_bits <= most_length_bits && header.bit()) {
      ++block.length_bits;
    }
    while (new_passes > 0) {
      const int passes = std::min(new_passes, style.passes_in_segment(block.passes));
      const int bits = block.length_bits + extra_length_bits(passes);
      if (bits > most_length_bits || index_.contributions.size() == Contribution::none) {
        fail("has a packet header that is not valid");
      }
      index_.contributions.push_back({.passes = static_cast<std::uint8_t>(passes),
                                      .bytes = header.bits(bits),
                                      .previous = block.last_contribution});
      block.last_contribution = static_cast<std::uint32_t>(index_.contributions.size() - 1);
      block.passes = static_cast<std::uint8_t>(block.passes + passes);
      new_passes -= passes;
    }
  }

  const storage::File& file_;
  TileIndex& index_;
  const Tile& tile_;
  Cursor packets_;
  Cursor packed_headers_;
  Cursor& headers_;  ///< One of the two cursors above.
  std::vector<Precinct> precincts_;
  std::int64_t visits_left_ = 0;
  bool has_run_out_ = false;
};

}  // namespace

TileIndex index_tile(const storage::File& file, const Codestream& stream, std::int64_t index) {
  Tile tile = read_tile(file, stream, index);
  Partition partition(tile.area, stream.components, tile.coding);
  TileIndex result{std::move(tile), std::move(partition)};
  PacketParser(file, result).parse();
  return result;
}

}  // namespace millrace::formats::jpeg2000
