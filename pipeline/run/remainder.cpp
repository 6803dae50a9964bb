#include "run/remainder.hpp"

#include <algorithm>
#include <ranges>

#include "plan/regions.hpp"

namespace millrace::run {
namespace {

Rect in_whole_blocks(const Grid& grid, const Rect& pixels) {
  const Rect span = grid.span(pixels);
  return intersection(Rect::of(grid.image),
                      {span.x * grid.block.width, span.y * grid.block.height,
                       span.width * grid.block.width, span.height * grid.block.height});
}

Rect region_to_write(const plan::Pass& pass, const plan::Plan& plan,
                     const std::vector<OpenStore>& stores, Remainder& left) {
  Rect region;
  for (const plan::Write& write : pass.writes) {
    const Grid& grid = plan.stores[write.store].layout.grid;
    const OpenStore& store = stores[write.store];
    const bool is_open = store.sink != nullptr;
    const Rect rest =
        is_open ? store.unfinished(grid) : in_whole_blocks(grid, left.wanted[write.store]);
    left.pixels += is_open ? grid.image.area() - store.written_px : rest.area();
    const int up = write.halvings;
    region = bounding(region, {rest.x << up, rest.y << up, rest.width << up, rest.height << up});
  }
  return in_whole_blocks({pass.size(), pass.whole_blocks(plan.stores)}, region);
}

}  // namespace

Remainder remainder_of(const plan::Plan& plan, const std::vector<OpenStore>& stores,
                       const std::function<std::map<int, Rect>(int nth, Size)>& slices_of) {
  auto measurements = static_cast<int>(std::ranges::count_if(
      plan.passes, [](const plan::PlannedPass& planned) { return planned.pass.measures(); }));
  Remainder left;
  for (const plan::PlannedPass& planned : std::views::reverse(plan.passes)) {
    const plan::Pass& pass = planned.pass;
    left.region = {};
    if (pass.measures()) {
      for (const auto& [index, slice] : slices_of(--measurements, pass.size())) {
        left.region = bounding(left.region, slice);
        left.pixels += slice.area();
      }
    } else {
      left.region = region_to_write(pass, plan, stores, left);
    }
    if (!left.region.empty()) {
      for (const auto& [id, pixels] : plan::infer_bounds(pass, left.region).stores) {
        left.wanted[id] = pass.writes_to(id) ? left.wanted[id] : bounding(left.wanted[id], pixels);
      }
    }
  }
  return left;
}

}  // namespace millrace::run
