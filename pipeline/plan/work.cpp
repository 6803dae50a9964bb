#include "plan/work.hpp"

#include <algorithm>
#include <utility>

namespace millrace::plan {

bool Pass::writes_to(StoreId store) const {
  return std::ranges::find(writes, store, &Write::store) != writes.end();
}

Pass extract_pass(const Graph& graph, std::vector<Write> writes) {
  std::vector<bool> needed(graph.size());
  for (const Write& write : writes) {
    needed[write.node] = true;
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    for (const stage::Operand& operand : graph[id].operands) {
      needed[operand.node] = needed[operand.node] || needed[id];
    }
  }

  Pass pass{.writes = std::move(writes)};
  std::vector<NodeId> new_id(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (needed[id]) {
      new_id[id] = pass.graph.size();
      for (stage::Operand& operand : pass.graph.emplace_back(graph[id]).operands) {
        operand.node = new_id[operand.node];
      }
    }
  }
  for (Write& write : pass.writes) {
    write.node = new_id[write.node];
  }
  return pass;
}

std::vector<Pass> passes_by_size(const Graph& graph, const std::vector<Write>& writes) {
  std::vector<Pass> passes;
  std::vector<Write> left = writes;
  while (!left.empty()) {
    const Size size = graph[left.front().node].size;
    const auto others = std::ranges::stable_partition(
        left, [&](const Write& write) { return graph[write.node].size == size; });
    passes.push_back(extract_pass(graph, {left.begin(), others.begin()}));
    left.erase(left.begin(), others.begin());
  }
  return passes;
}

Origin origin_of(const Graph& graph, NodeId node) {
  Origin origin{node};
  while (const auto* shift = std::get_if<stage::Shift>(&graph[origin.node].operation)) {
    origin.offset.dx += shift->dx;
    origin.offset.dy += shift->dy;
    origin.node = graph[origin.node].operands.front().node;
  }
  return origin;
}

const stage::Read* moved_read(const Graph& graph, NodeId node) {
  return std::get_if<stage::Read>(&graph[origin_of(graph, node).node].operation);
}

}  // namespace millrace::plan
