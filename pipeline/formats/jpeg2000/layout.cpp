#include "formats/jpeg2000/layout.hpp"

#include <algorithm>
#include <cmath>
#include "core/units.hpp"
#include "formats/jpeg2000/reader_costs.hpp"
#include "memory/machine.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// Unless memory is short, windows aim for a side between these two.
constexpr std::int64_t usual_side_px = 1024;
constexpr std::int64_t largest_side_px = 2048;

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

ReadLayout layout_for(const ReaderCosts& costs, const Grid& grid, bool is_whole_tiles) {
  const ReaderCost cost = costs.of(grid.block, is_whole_tiles);
  return {.blocks = {.grid = grid, .worker_bytes = cost.worker_bytes, .is_compressed = true},
          .most_coded_bytes = cost.coded_bytes};
}

/// The memory of one reader, with the block that it fills and one that waits to be used.
std::int64_t bytes_per_reader(const ReadLayout& layout, const ImageInfo& info) {
  return layout.blocks.worker_bytes + 2 * layout.blocks.grid.block.area() * info.pixel_bytes();
}

/// The part of the host's budget that readers may expect. The rest is for writers and other inputs.
std::int64_t readers_budget_bytes(const ReadOptions& options) {
  return options.host_budget_bytes / 4 * 3;
}

/// Larger windows decode less twice, but each thread should get a few, and they must fit in memory.
ReadLayout choose_windows(const ReaderCosts& costs, TileAxis across, TileAxis down,
                          const ImageInfo& info, const ReadOptions& options) {
  // Below this side, it is quicker to let several threads share a window than to shrink it.
  constexpr std::int64_t least_efficient_side_px = 700;
  constexpr std::int64_t least_side_px = 128;
  const auto windows = [&](std::int64_t side_px) {
    return layout_for(costs, {info.size, {across.window(side_px), down.window(side_px)}}, false);
  };
  const std::int64_t share_px = info.size.area() / (std::int64_t{4} * options.threads);
  std::int64_t side_px =
      std::clamp<std::int64_t>(std::llround(std::sqrt(share_px)), usual_side_px, largest_side_px);
  ReadLayout layout = windows(side_px);
  for (side_px = side_px * 3 / 4; side_px >= least_side_px; side_px = side_px * 3 / 4) {
    // A thread beyond the fourth gains little, since OpenJPEG transforms a window on one.
    std::int64_t wanted_readers = options.threads;
    if (side_px < least_efficient_side_px) {
      wanted_readers = side_px >= least_efficient_side_px / 2 ? divide_up(options.threads, 4) : 1;
    }
    if (wanted_readers * bytes_per_reader(layout, info) <= readers_budget_bytes(options)) {
      break;
    }
    const ReadLayout next = windows(side_px);
    if (bytes_per_reader(next, info) < bytes_per_reader(layout, info) / 8 * 7) {
      layout = next;
    }
  }
  return layout;
}

ReadLayout choose_blocks(const storage::File& file, const Description& description,
                         const ReadOptions& options) {
  constexpr std::int64_t least_tiles_side_px = 256;
  const ImageInfo& info = description.header.info;
  const ReaderCosts costs(file, description);
  const TileAxis across = tile_axis(description, false);
  const TileAxis down = tile_axis(description, true);
  const ReadLayout windows = choose_windows(costs, across, down, info, options);

  // Whole tiles decode nothing twice. A lone tile is cut sooner, so that a crop takes less.
  const std::int64_t tile_px = across.tile_px * down.tile_px;
  const bool is_small = description.codestream.tiles.size() > 1
                            ? tile_px <= largest_side_px * largest_side_px
                            : std::max(across.tile_px, down.tile_px) <= usual_side_px;
  if (tile_px == 0 || !is_small) {
    return windows;
  }
  const ReadLayout tiles = layout_for(
      costs, {info.size, {across.tiles(least_tiles_side_px), down.tiles(least_tiles_side_px)}},
      true);
  const std::int64_t room_bytes =
      std::max(options.host_budget_bytes / 2, bytes_per_reader(windows, info));
  return bytes_per_reader(tiles, info) <= room_bytes ? tiles : windows;
}

/// Gives each reader several threads where there are too few blocks, or too little memory, for
/// every thread to have a reader of its own.
void share_threads(const Description& description, const ReadOptions& options, ReadLayout& layout) {
  // Starting a thread takes longer than it could save on fewer pixels.
  constexpr std::int64_t least_px_per_thread = 128 * 256;
  constexpr std::int64_t wanted_tail_threads = 4;
  // A thread has a stack and the buffers of one code-block.
  constexpr std::int64_t thread_bytes = 128 * kib;
  BlockLayout& blocks = layout.blocks;
  const Size tile = halved(description.codestream.first_tile.size(), description.level);
  const std::int64_t most_threads = std::clamp<std::int64_t>(
      smaller(tile, blocks.grid.block).area() / least_px_per_thread, 1, options.threads);
  const std::int64_t fitting_readers = std::max<std::int64_t>(
      readers_budget_bytes(options) / bytes_per_reader(layout, description.header.info), 1);
  const std::int64_t threads = std::min(
      most_threads,
      std::max(divide_up(options.threads, fitting_readers), options.threads / blocks.grid.count()));
  layout.block_threads = static_cast<int>(threads);
  layout.tail_threads = layout.block_threads;
  if (threads > 1) {
    blocks.useful_workers = options.threads / threads;
  }
  // The last blocks end at different times, and their further threads take up the cores that fall
  // idle. Until then there are more threads than were granted, so the run must own every core.
  if (options.threads >= memory::usable_cores()) {
    layout.first_tail_block = blocks.grid.count() - options.threads / threads;
    layout.tail_threads = static_cast<int>(std::clamp(wanted_tail_threads, threads, most_threads));
  }
  blocks.worker_bytes += thread_bytes * layout.tail_threads;
}

}  // namespace

ReadLayout choose_layout(const storage::File& file, const Description& description,
                         const ReadOptions& options) {
  ReadLayout layout = choose_blocks(file, description, options);
  share_threads(description, options, layout);
  return layout;
}

}  // namespace millrace::formats::jpeg2000
