#include "formats/jpeg2000/layout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include "core/units.hpp"
#include "formats/jpeg2000/excerpt.hpp"
#include "memory/machine.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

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
    return (divide_up(area.width - 1, cell.width) + 1) *
           (divide_up(area.height - 1, cell.height) + 1);
  };
  AreaCounts counts;
  for (int level = first_level; level <= extremes.most_decompositions; ++level) {
    const bool is_lowest = level == extremes.most_decompositions;
    const int depth = level - first_level + (is_lowest ? 0 : 1);
    const int subbands = is_lowest ? 1 : 3;
    const Size precinct = halved(extremes.smallest_precincts.at(level), is_lowest ? 0 : 1);
    const Size whole = halved(tile, depth);
    const auto widened = [&](Size area, Size by) {
      return smaller(whole, {area.width + 2 * by.width, area.height + 2 * by.height});
    };
    const Size needed = widened(halved(size, depth), {filter_reach + 1, filter_reach + 1});
    counts.precincts += most_cells({needed.width + 1, needed.height + 1}, precinct);
    counts.code_blocks +=
        subbands * most_cells(needed, smaller(precinct, extremes.smallest_code_block));
    counts.coefficients += subbands * widened(needed, extremes.largest_code_block).area();
  }
  return counts;
}

/// Bounds the memory of a reader. The sizes of OpenJPEG's structures are those of 2.5.0 to 2.5.4,
/// with the allocator's overhead.
class ReaderCosts {
 public:
  ReaderCosts(const storage::File& file, const Description& description)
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
      file.fail("a tile of this JPEG 2000 has about {} code-blocks; the limit is {}",
                all.code_blocks, most_code_blocks);
    }
    // A contribution takes at least three bits of a header, and a precinct at least a byte.
    const std::int64_t contributions =
        std::min(all.code_blocks * contributions_per_block(), 3 * stream_.largest_tile_bytes);
    index_bytes_ = 36 * all.code_blocks + 17 * contributions +
                   640 * std::min(all.precincts, stream_.largest_tile_bytes);
  }

  /// The costs of blocks of a size. `is_whole_tiles` says that no block cuts a tile.
  ReadLayout of(Size block, bool is_whole_tiles) const {
    const int decompositions = extremes_.most_decompositions - description_.level;
    const Size tile = halved(tile_, description_.level);
    const auto around = [&](Size area, std::int64_t margin, Size cell) {
      const auto side = [&](std::int64_t length, std::int64_t cell_side, std::int64_t spacing,
                            std::int64_t most) {
        return std::min(most, length + 2 * std::min(margin + cell_side, most) * spacing);
      };
      return Size{side(area.width, cell.width, spacing_.width, tile.width),
                  side(area.height, cell.height, spacing_.height, tile.height)};
    };
    const Size window = area_of(Rect::of(block), stream_.pixel_spacing).size();
    const Size area =
        around(window, decoding_margin(decompositions, extremes_.is_irreversible) + 1, {});
    const Size frame = around(area, frame_margin(decompositions),
                              doubled(extremes_.largest_code_block, decompositions));

    std::int64_t bytes = mib + index_bytes_ + 64 * (frame.width + frame.height) +
                         8 * block.width * std::ssize(description_.bands);
    std::int64_t coded_bytes = 0;
    std::int64_t transform_bytes = 0;
    for (const Component& component : stream_.components) {
      const auto samples = [&](Size size) {
        return samples_in(Rect::of(size), component.spacing).size();
      };
      const auto count = [&](Size size) {
        return count_area(extremes_, samples(size), samples(tile), description_.level);
      };
      const AreaCounts framed = count(frame);
      const AreaCounts decoded = count(area);
      bytes +=
          4 * kib * (extremes_.most_decompositions + 2) + 1200 * framed.precincts +
          480 * framed.code_blocks + 4 * samples(area).area() +
          (16 * contributions_per_block() + 56 * extremes_.most_segments) * decoded.code_blocks;
      coded_bytes +=
          decoded.coefficients * (component.precision.bits + 12) / 8 + 512 * decoded.code_blocks;
      if (!is_whole_tiles) {
        // For a window, OpenJPEG keeps every decoded code-block, and transforms one component at a
        // time in a sparse copy of its blocks and of each resolution.
        bytes += 4 * decoded.coefficients;
        transform_bytes = std::max(transform_bytes, 8 * decoded.coefficients);
      }
      if (stream_.tiles.size() > 1 && (!is_whole_tiles || window.area() > tile.area())) {
        bytes +=
            4 * samples({window.width + spacing_.width, window.height + spacing_.height}).area();
      }
    }
    // The excerpt and OpenJPEG each hold the bytes of the code-blocks.
    coded_bytes = std::min(coded_bytes + mib, stream_.largest_tile_bytes);
    return {.blocks = {.grid = {description_.header.info.size, block},
                       .worker_bytes = bytes + transform_bytes + 2 * coded_bytes,
                       .is_compressed = true},
            .most_coded_bytes = coded_bytes};
  }

 private:
  std::int64_t contributions_per_block() const {
    return std::min(extremes_.most_layers + extremes_.most_segments - 1, max_passes);
  }

  const Description& description_;
  const Codestream& stream_;
  const CodingExtremes& extremes_;
  Size tile_;           ///< The largest tile, on the full reference grid.
  Size spacing_{1, 1};  ///< The distance at which the samples of all components coincide.
  std::int64_t index_bytes_ = 0;
};

/// How the tiles lie along one axis of the image that is read.
struct TileAxis {
  std::int64_t image_px = 0;
  /// The distance between the edges of tiles, if they lie on a grid that starts at the first pixel
  /// and cuts no subsampled sample. Otherwise 0.
  std::int64_t tile_px = 0;

  /// Whole tiles that come to about `side_px`, or at least one.
  std::int64_t tiles(std::int64_t side_px) const {
    return std::min(image_px, std::max<std::int64_t>(side_px / tile_px, 1) * tile_px);
  }

  /// The side of equal windows of about `side_px` at most.
  std::int64_t window(std::int64_t side_px) const {
    if (tile_px > 0 && tile_px <= side_px) {
      return tiles(side_px);
    }
    // A cut through code-blocks has one row of them decoded twice, but a cut along their edges has
    // two. An odd multiple of 16 seldom falls on an edge.
    const std::int64_t even_px = round_up(divide_up(image_px, divide_up(image_px, side_px)), 16);
    return std::min(image_px, even_px | 16);
  }
};

TileAxis tile_axis(const Description& description, bool is_vertical) {
  const Codestream& stream = description.codestream;
  const auto along = [&](auto shape) { return is_vertical ? shape.transposed() : shape; };
  const Rect area = along(stream.area);
  const Rect tile = along(stream.first_tile);
  const std::int64_t image_px = along(description.header.info.size).width;
  if (tile.right() >= area.right()) {
    return {image_px, image_px};
  }
  const bool is_regular =
      tile.x == area.x && std::ranges::all_of(stream.components, [&](const Component& component) {
        const std::int64_t spacing = along(component.spacing).width;
        const bool is_coarse = spacing > along(stream.pixel_spacing).width;
        const std::int64_t step = spacing << description.level;
        return tile.width % step == 0 && (!is_coarse || tile.x % step == 0);
      });
  return {image_px,
          is_regular ? tile.width / (along(stream.pixel_spacing).width << description.level) : 0};
}

ReadLayout choose_blocks(const storage::File& file, const Description& description,
                         const ReadOptions& options) {
  constexpr std::int64_t least_tiles_side_px = 256;
  constexpr std::int64_t usual_side_px = 1024;
  constexpr std::int64_t largest_side_px = 2048;
  const ReaderCosts costs(file, description);
  const TileAxis across = tile_axis(description, false);
  const TileAxis down = tile_axis(description, true);
  const std::int64_t budget_bytes = options.host_budget_bytes;
  const auto bytes_of = [&](const ReadLayout& layout) {
    return layout.blocks.worker_bytes +
           2 * layout.blocks.grid.block.area() * description.header.info.pixel_bytes();
  };

  // Whole tiles decode nothing twice. A lone tile is cut sooner, so that a crop takes less.
  const std::int64_t tile_px = across.tile_px * down.tile_px;
  const std::int64_t whole_side_px =
      description.codestream.tiles.size() > 1 ? largest_side_px : usual_side_px;
  std::optional<ReadLayout> whole;
  if (tile_px > 0 && tile_px <= whole_side_px * whole_side_px) {
    whole = costs.of({across.tiles(least_tiles_side_px), down.tiles(least_tiles_side_px)}, true);
    if (bytes_of(*whole) <= budget_bytes / 4) {
      return *whole;
    }
  }

  // Larger windows decode less twice, but every thread should get a few, and have room for one.
  const auto windows = [&](std::int64_t side_px) {
    return costs.of({across.window(side_px), down.window(side_px)}, false);
  };
  const std::int64_t share_px = across.image_px * down.image_px / (4 * options.threads);
  std::int64_t side_px =
      std::clamp<std::int64_t>(std::llround(std::sqrt(share_px)), usual_side_px, largest_side_px);
  ReadLayout layout = windows(side_px);
  for (side_px = side_px * 3 / 4; side_px >= 64; side_px = side_px * 3 / 4) {
    const ReadLayout next = windows(side_px);
    const bool adds_workers = bytes_of(layout) > budget_bytes * 3 / (4 * options.threads) &&
                              side_px >= 400 && bytes_of(next) < bytes_of(layout) * 7 / 8;
    if (!adds_workers && bytes_of(layout) <= budget_bytes * 3 / 4) {
      break;
    }
    layout = next;
  }
  return whole && bytes_of(*whole) <= bytes_of(layout) ? *whole : layout;
}

}  // namespace

int ReadLayout::threads_for(std::int64_t block) const {
  // The last blocks end at different times, and their further threads take up the cores that fall
  // idle. Until then there are more threads than were granted, so the run must own every core.
  constexpr int tail_threads = 4;
  const std::int64_t count = blocks.grid.count();
  const int share = static_cast<int>(std::max<std::int64_t>(threads / count, 1));
  const bool is_in_tail = has_every_core && count - block <= threads;
  return std::min(is_in_tail ? std::max(share, tail_threads) : share, most_block_threads);
}

ReadLayout choose_layout(const storage::File& file, const Description& description,
                         const ReadOptions& options) {
  // Each of OpenJPEG's threads has a stack and the buffers of one code-block.
  constexpr std::int64_t thread_bytes = 128 * kib;
  ReadLayout layout = choose_blocks(file, description, options);
  // Starting threads takes longer than they could save on a small tile.
  const Size tile = halved(description.codestream.first_tile.size(), description.level);
  const std::int64_t useful_threads = smaller(tile, layout.blocks.grid.block).area() / (256 * 256);
  layout.threads = options.threads;
  layout.most_block_threads =
      static_cast<int>(std::clamp<std::int64_t>(useful_threads, 1, options.threads));
  layout.has_every_core = options.threads >= memory::usable_cores();
  layout.blocks.worker_bytes += thread_bytes * layout.threads_for(layout.blocks.grid.count() - 1);
  return layout;
}

}  // namespace millrace::formats::jpeg2000
