#include "plan/bounds.hpp"

#include <algorithm>

namespace millrace::plan {
namespace {

/// Thoroughness::sample looks at the first few chunks, and at a few neighbours in the middle.
constexpr std::int64_t sampled_first = 2;
constexpr std::int64_t sampled_count = 6;

std::int64_t position_of_visit(std::int64_t visit, std::int64_t visits, std::int64_t count) {
  const bool skips = count > visits && visit >= sampled_first;
  return std::min(skips ? visit + (count - visits) / 2 : visit, count - 1);
}

void widen(Size& size, const Rect& rect) {
  size = {std::max(size.width, rect.width), std::max(size.height, rect.height)};
}

/// Rounds a region up to whole strips, because part of a strip takes nearly as long as all of it.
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

Regions infer_bounds(const Pass& pass, const Rect& chunk) {
  const Graph& graph = pass.graph;
  Regions regions{std::vector<Rect>(graph.size()), std::vector<Rect>(graph.size())};
  if (pass.measures()) {
    regions.held.back() = chunk;
  }
  for (const Write& write : pass.writes) {
    regions.held[write.node] = write.share_of(chunk);
    regions.stores[write.store] = write.share_of(chunk);
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    const graph::Node& node = graph[id];
    const Rect computed = intersection(regions.held[id], Rect::of(node.size));
    regions.computed[id] = computed;
    if (const auto* read = std::get_if<graph::Read>(&node.operation)) {
      regions.stores[read->store] = computed;
    }
    const auto* shift = std::get_if<graph::Shift>(&node.operation);
    const Rect place = shift != nullptr ? computed.moved(shift->dx, shift->dy) : computed;
    for (const graph::Operand& operand : node.operands) {
      const Rect asked = operand.window ? operand.window(place) : place;
      regions.held[operand.node] = bounding(regions.held[operand.node], asked);
    }
  }
  return regions;
}

std::map<StoreId, graph::Order> order_of_reads(const Pass& pass) {
  std::vector<graph::Order> orders(pass.graph.size(), graph::Order::kept);
  std::map<StoreId, graph::Order> reads;
  for (NodeId id = pass.graph.size(); id-- > 0;) {
    for (const graph::Operand& operand : pass.graph[id].operands) {
      orders[operand.node] = std::max({orders[operand.node], orders[id], operand.order});
    }
    if (const auto* read = std::get_if<graph::Read>(&pass.graph[id].operation)) {
      reads[read->store] = orders[id];
    }
  }
  return reads;
}

Bounds largest_bounds(const Pass& pass, const std::vector<Store>& stores, Size chunk,
                      Thoroughness thoroughness) {
  const Grid chunks{pass.size(), chunk};
  const std::map<StoreId, graph::Order> orders = order_of_reads(pass);
  const bool visits_all = thoroughness == Thoroughness::exact && !is_separable(pass);
  std::int64_t visits = visits_all ? chunks.count() : std::max(chunks.columns(), chunks.rows());
  if (thoroughness == Thoroughness::sample) {
    visits = std::min(visits, sampled_count);
  }

  Bounds result{chunk, std::vector<Size>(pass.graph.size()), std::vector<Size>(pass.graph.size())};
  std::map<StoreId, std::int64_t> bottom_above;
  std::int64_t last_row = 0;
  for (std::int64_t visit = 0; visit < visits; ++visit) {
    const std::int64_t column =
        visits_all ? visit % chunks.columns() : position_of_visit(visit, visits, chunks.columns());
    const std::int64_t row =
        visits_all ? visit / chunks.columns() : position_of_visit(visit, visits, chunks.rows());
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
      } else if (use.is_scattered && orders.at(store) == graph::Order::none) {
        // A slanting border between two rows of chunks touches about two blocks in each column.
        use.carry_rows = std::min<std::int64_t>(use.span.height, 2);
      }
      bottom_above[store] = span.bottom();
    }
    last_row = row;
  }
  return result;
}

}  // namespace millrace::plan
