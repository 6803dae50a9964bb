#include "formats/jpeg2000/reader_costs.hpp"

#include <algorithm>
#include <numeric>
#include "core/units.hpp"
#include "formats/jpeg2000/excerpt.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

// The sizes of a TileIndex and of its parser's tag trees, with the allocator's overhead.
constexpr std::int64_t indexed_block_bytes = 36;
constexpr std::int64_t indexed_contribution_bytes = 17;
constexpr std::int64_t indexed_precinct_bytes = 640;

// The sizes of OpenJPEG's structures in 2.5.0 to 2.5.4, and of the excerpt's lists. The first three
// are taken for the whole frame, and the others only for the code-blocks that are decoded.
constexpr std::int64_t resolution_bytes = 4 * kib;
constexpr std::int64_t precinct_bytes = 1200;
constexpr std::int64_t code_block_bytes = 480;
constexpr std::int64_t contribution_bytes = 17;
constexpr std::int64_t segment_bytes = 56;

/// OpenJPEG holds every sample and coefficient in 32 bits.
constexpr std::int64_t value_bytes = 4;

/// Upper bounds on the contents of an area of one component, wherever it lies in its tile.
struct AreaCounts {
  std::int64_t precincts = 0;
  std::int64_t code_blocks = 0;
  std::int64_t coefficients = 0;  ///< Those of all the code-blocks that the area touches.
};

/// Counts what an area of `size` samples depends on, within a tile of `tile` samples. Both are
/// measured at the reduced level `first_level`.
AreaCounts count_area(const CodingExtremes& extremes, Size size, Size tile, int first_level) {
  const auto most_cells = [](Size area, Size cell) {
    return Size{divide_up(area.width - 1, cell.width) + 1,
                divide_up(area.height - 1, cell.height) + 1};
  };
  AreaCounts counts;
  for (int level = first_level; level <= extremes.most_decompositions; ++level) {
    const bool is_lowest = level == extremes.most_decompositions;
    const int depth = level - first_level + (is_lowest ? 0 : 1);
    const int subbands = is_lowest ? 1 : 3;
    const Size precinct = halved(extremes.smallest_precincts.at(level), is_lowest ? 0 : 1);
    const Size whole = halved(tile, depth);
    const Size needed = smaller(
        whole, Rect::of(halved(size, depth)).grown(filter_reach + 1, filter_reach + 1).size());
    const Size largest = extremes.largest_code_block;
    const Size covered = area_of(Rect::of(most_cells(needed, largest)), largest).size();
    counts.precincts += most_cells({needed.width + 1, needed.height + 1}, precinct).area();
    counts.code_blocks +=
        subbands * most_cells(needed, smaller(precinct, extremes.smallest_code_block)).area();
    counts.coefficients += subbands * smaller(whole, covered).area();
  }
  return counts;
}

/// The size of OpenJPEG's sparse array, in which it transforms a window of one component. Its cells
/// of 64x64 hold a copy of the code-blocks, and the results of both passes at each resolution.
std::int64_t sparse_array_bytes(std::int64_t coefficients, Size area, Size frame) {
  const std::int64_t results = 3 * Rect::of(area).grown(64, 64).area();
  return value_bytes * std::min(coefficients + results, Rect::of(frame).grown(32, 32).area());
}

}  // namespace

ReaderCosts::ReaderCosts(const storage::File& file, const Description& description)
    : description_(description),
      stream_(description.codestream),
      extremes_(stream_.extremes),
      tile_(smaller(stream_.first_tile.size(), stream_.area.size())) {
  constexpr std::int64_t most_code_blocks = std::int64_t{1} << 30;
  AreaCounts all;
  for (const Component& component : stream_.components) {
    const Size samples = samples_in(Rect::of(tile_), component.spacing).size();
    const AreaCounts counts = count_area(extremes_, samples, samples, 0);
    all.precincts += counts.precincts;
    all.code_blocks += counts.code_blocks;
    spacing_ = smaller(tile_, {std::lcm(spacing_.width, component.spacing.width),
                               std::lcm(spacing_.height, component.spacing.height)});
  }
  if (all.code_blocks > most_code_blocks) {
    file.fail("a tile of this JPEG 2000 has about {} code-blocks; the limit is {}", all.code_blocks,
              most_code_blocks);
  }
  // A contribution takes at least three bits of a header, and a precinct at least a byte.
  const std::int64_t contributions =
      std::min(all.code_blocks * contributions_per_block(), 3 * stream_.largest_tile_bytes);
  index_bytes_ = indexed_block_bytes * all.code_blocks +
                 indexed_contribution_bytes * contributions +
                 indexed_precinct_bytes * std::min(all.precincts, stream_.largest_tile_bytes);
}

ReaderCost ReaderCosts::of(Size block, bool is_whole_tiles) const {
  const int decompositions = extremes_.most_decompositions - description_.level;
  const Size tile = halved(tile_, description_.level);
  const Size window = area_of(Rect::of(block), stream_.pixel_spacing).size();
  const std::int64_t margin = decoding_margin(decompositions, extremes_.is_irreversible) + 1;
  const Size area = widened(window, {margin, margin});
  const Size cell = doubled(extremes_.largest_code_block, decompositions);
  const Size frame = widened(area, {frame_margin(decompositions) + cell.width,
                                    frame_margin(decompositions) + cell.height});
  const bool joins_tiles =
      stream_.tiles.size() > 1 && (!is_whole_tiles || window.area() > tile.area());

  // The wavelet transform holds up to 16 rows or columns, and each band has two rows of its own.
  std::int64_t bytes = mib + index_bytes_ + 16 * value_bytes * (frame.width + frame.height) +
                       2 * value_bytes * block.width * std::ssize(description_.bands);
  std::int64_t coded_bytes = mib;
  std::int64_t transform_bytes = 0;
  for (const Component& component : stream_.components) {
    const auto samples = [&](Size size) {
      return samples_in(Rect::of(size), component.spacing).size();
    };
    const AreaCounts framed =
        count_area(extremes_, samples(frame), samples(tile), description_.level);
    const AreaCounts decoded =
        count_area(extremes_, samples(area), samples(tile), description_.level);
    bytes += resolution_bytes * (extremes_.most_decompositions + 2) +
             precinct_bytes * framed.precincts + code_block_bytes * framed.code_blocks +
             value_bytes * samples(area).area();
    bytes +=
        (contribution_bytes * contributions_per_block() + segment_bytes * extremes_.most_segments) *
        decoded.code_blocks;
    // Even noise takes only about two bits more than its depth, and three bytes to end a segment.
    coded_bytes += decoded.coefficients * (component.precision.bits + 8) / 8 +
                   (16 + 3 * std::int64_t{extremes_.most_segments}) * decoded.code_blocks;
    if (!is_whole_tiles) {
      // For a window, OpenJPEG keeps every decoded code-block.
      bytes += value_bytes * decoded.coefficients;
      transform_bytes = std::max(
          transform_bytes, sparse_array_bytes(decoded.coefficients, samples(area), samples(frame)));
    }
    if (joins_tiles) {
      bytes += value_bytes * Rect::of(samples(window)).grown(1, 1).area();
    }
  }
  // The excerpt and OpenJPEG each hold the bytes of the code-blocks.
  coded_bytes = is_whole_tiles && description_.level == 0
                    ? stream_.largest_tile_bytes
                    : std::min(coded_bytes, stream_.largest_tile_bytes);
  return {bytes + transform_bytes + 2 * coded_bytes, coded_bytes};
}

Size ReaderCosts::widened(Size area, Size margin) const {
  const Size tile = halved(tile_, description_.level);
  margin = smaller(margin, tile);
  return smaller(
      tile,
      Rect::of(area).grown(margin.width * spacing_.width, margin.height * spacing_.height).size());
}

std::int64_t ReaderCosts::contributions_per_block() const {
  return std::min(extremes_.most_layers + extremes_.most_segments - 1, max_passes);
}

}  // namespace millrace::formats::jpeg2000
