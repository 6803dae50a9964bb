#include "plan/shares.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::plan {
namespace {

constexpr std::int64_t least_cells_a_shard = 8;
constexpr std::int64_t least_rows_to_resume = 20;

/// The multiple of `cell` that is nearest to `share` of `side`, and leaves some on each side.
std::int64_t place_of_cut(std::int64_t side, std::int64_t cell, double share) {
  const std::int64_t cells =
      std::llround(share * static_cast<double>(side) / static_cast<double>(cell));
  return std::clamp<std::int64_t>(cells, 1, divide_up(side, cell) - 1) * cell;
}

}  // namespace

Cuts cuts_for(const Pass& pass, const std::vector<Store>& stores) {
  const bool reads_rows = std::ranges::any_of(pass.graph, [&](const graph::Node& node) {
    const auto* read = std::get_if<graph::Read>(&node.operation);
    return read != nullptr && stores[read->store].layout.grid.columns() == 1 &&
           stores[read->store].layout.grid.rows() > 1;
  });
  return reads_rows ? Cuts::across : Cuts::any;
}

Rect region_of(const Grid& cells, Shard shard, Cuts cuts) {
  Rect region = Rect::of(cells.image);
  while (shard.count > 1) {
    const Rect span = cells.span(region);
    if (span.area() == 1) {
      return shard.index == 0 ? region : Rect{};
    }
    const bool is_across = span.height > 1 && (span.width == 1 || cuts == Cuts::across ||
                                               region.height >= region.width);
    std::int64_t& start = is_across ? region.y : region.x;
    std::int64_t& side = is_across ? region.height : region.width;
    const int first_shards = shard.count / 2;
    const std::int64_t cut = place_of_cut(side, is_across ? cells.block.height : cells.block.width,
                                          static_cast<double>(first_shards) / shard.count);
    if (shard.index < first_shards) {
      side = cut;
      shard.count = first_shards;
    } else {
      start += cut;
      side -= cut;
      shard = {shard.index - first_shards, shard.count - first_shards};
    }
  }
  return region;
}

int level_to_keep(const Grid& tiles, int shards, int most) {
  int level = most;
  for (; level > 1; --level) {
    const Grid cells{halved(tiles.image, level - 1), tiles.block};
    if (shards > 1 ? cells.count() >= least_cells_a_shard * shards
                   : cells.rows() >= least_rows_to_resume) {
      break;
    }
  }
  return level;
}

}  // namespace millrace::plan
