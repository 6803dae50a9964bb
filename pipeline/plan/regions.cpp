#include "plan/regions.hpp"

#include <algorithm>

namespace millrace::plan {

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

}  // namespace millrace::plan
