#include "plan/bounds.hpp"

#include <algorithm>

#include "plan/regions.hpp"

namespace millrace::plan {
namespace {

/// A sample is the first few chunks and some neighbours in the middle.
constexpr std::int64_t sampled_first = 2;
constexpr std::int64_t sampled_count = 6;

std::int64_t place_of_step(std::int64_t step, std::int64_t steps, std::int64_t count) {
  const bool skips = count > steps && step >= sampled_first;
  return std::min(skips ? step + (count - steps) / 2 : step, count - 1);
}

void widen(Size& size, const Rect& rect) {
  size = {std::max(size.width, rect.width), std::max(size.height, rect.height)};
}

/// Part of a strip takes nearly as long as all of it.
Rect in_whole_strips(const graph::Node& node, Rect computed) {
  std::int64_t& along = node.works_transposed() ? computed.width : computed.height;
  along = round_up(along, std::max(node.strip_px(), 1));
  return computed;
}

bool is_separable(const Pass& pass) {
  return std::ranges::none_of(pass.graph, [](const graph::Node& node) {
    return std::ranges::count(node.operands, graph::Order::none, &graph::Operand::order) > 0;
  });
}

}  // namespace

Bounds survey(const Pass& pass, const std::vector<Store>& stores, Size chunk,
              Thoroughness thoroughness) {
  const Grid chunks{pass.size(), chunk};
  const std::map<StoreId, graph::Order> orders = order_of_reads(pass);
  const bool visits_all = thoroughness == Thoroughness::exact && !is_separable(pass);
  std::int64_t steps = visits_all ? chunks.count() : std::max(chunks.columns(), chunks.rows());
  if (thoroughness == Thoroughness::sample) {
    steps = std::min(steps, sampled_count);
  }

  Bounds result{chunk, std::vector<Size>(pass.graph.size()), std::vector<Size>(pass.graph.size())};
  std::map<StoreId, std::int64_t> bottom_above;
  std::int64_t last_row = 0;
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t column =
        visits_all ? step % chunks.columns() : place_of_step(step, steps, chunks.columns());
    const std::int64_t row =
        visits_all ? step / chunks.columns() : place_of_step(step, steps, chunks.rows());
    const Regions regions = infer_bounds(pass, chunks.rect(row * chunks.columns() + column));
    for (NodeId node = 0; node < pass.graph.size(); ++node) {
      widen(result.computed[node], in_whole_strips(pass.graph[node], regions.computed[node]));
      widen(result.held[node], regions.held[node]);
    }
    for (const auto& [store, pixels] : regions.stores) {
      const Rect span = stores[store].layout.grid.span(pixels);
      BlockUse& use = result.stores[store];
      widen(use.span, span);
      use.is_scattered = orders.contains(store) && orders.at(store) != graph::Order::kept;
      if (row == last_row + 1 && !use.is_scattered) {
        use.carry_rows = std::max(use.carry_rows, bottom_above[store] - span.y);
      }
      bottom_above[store] = span.bottom();
    }
    last_row = row;
  }
  return result;
}

}  // namespace millrace::plan
