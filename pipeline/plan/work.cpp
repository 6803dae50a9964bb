#include "plan/work.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

namespace millrace::plan {
namespace {

enum class Reach { one_pass, all_passes };

std::vector<bool> needed_by(const Graph& graph, const std::vector<Write>& writes, Reach reach) {
  std::vector<bool> needed(graph.size());
  needed.back() = writes.empty();
  for (const Write& write : writes) {
    needed[write.node] = true;
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    for (const graph::Operand& operand : graph[id].operands) {
      needed[operand.node] = needed[operand.node] || needed[id];
    }
    if (reach == Reach::one_pass || !needed[id]) {
      continue;
    }
    if (const auto* table = std::get_if<graph::Table>(&graph[id].operation);
        table != nullptr && table->after) {
      needed[*table->after] = true;
    }
    if (const auto* read = std::get_if<graph::Read>(&graph[id].operation);
        read != nullptr && read->call) {
      needed[read->call->tiles] = true;
    }
  }
  return needed;
}

}  // namespace

Rect Write::share_of(const Rect& chunk) const {
  const Size size = halved(chunk.size(), halvings);
  return {chunk.x >> halvings, chunk.y >> halvings, size.width, size.height};
}

Size Pass::chunk_for(Size wanted) const {
  std::int64_t multiple = 1;
  for (const Write& write : writes) {
    multiple = std::max(multiple, std::int64_t{1} << write.halvings);
  }
  return smaller({round_up(wanted.width, multiple), round_up(wanted.height, multiple)}, size());
}

Size Pass::whole_blocks(const std::vector<Store>& stores) const {
  Size unit{1, 1};
  for (const Write& write : writes) {
    const Size block = stores[write.store].layout.grid.block;
    unit = smaller(size(), {std::lcm(unit.width, block.width << write.halvings),
                            std::lcm(unit.height, block.height << write.halvings)});
  }
  return unit;
}

bool Pass::writes_to(StoreId store) const {
  return std::ranges::find(writes, store, &Write::store) != writes.end();
}

NodeId add_shift(Graph& graph, NodeId from, Size size, graph::Shift shift) {
  return add_node(graph, {graph[from].label, size, graph[from].bands, {{from}}, shift});
}

bool has_checked_kernel(const Graph& graph) {
  return std::ranges::any_of(graph, [](const graph::Node& node) {
    const graph::Routine* routine = node.routine();
    return routine != nullptr && routine->users_code && routine->counters.count() > 0;
  });
}

bool knows_missing_samples(const Graph& graph, NodeId node, bool counts_nan) {
  const std::vector<bool> needed = needed_by(graph, {{node}}, Reach::one_pass);
  for (NodeId id = 0; id <= node; ++id) {
    const auto* read = std::get_if<graph::Read>(&graph[id].operation);
    const auto* call = std::get_if<graph::Call>(&graph[id].operation);
    const bool is_declared =
        read != nullptr && (read->nodata || (counts_nan && traits(read->type).is_float));
    if (needed[id] && (is_declared || (call != nullptr && call->marks_missing))) {
      return true;
    }
  }
  return false;
}

Pass extract_pass(const Graph& graph, std::vector<Write> writes) {
  const std::vector<bool> needed = needed_by(graph, writes, Reach::one_pass);
  Pass pass{.writes = std::move(writes)};
  std::vector<NodeId> new_id(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (needed[id]) {
      new_id[id] = pass.graph.size();
      for (graph::Operand& operand : pass.graph.emplace_back(graph[id]).operands) {
        operand.node = new_id[operand.node];
      }
    }
  }
  for (Write& write : pass.writes) {
    write.node = new_id[write.node];
  }
  return pass;
}

std::vector<Pass> earlier_passes(const Graph& graph, const std::vector<Write>& writes,
                                 const std::vector<Write>& tiles) {
  const std::vector<bool> needed = needed_by(graph, writes, Reach::all_passes);
  std::vector<Pass> passes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].only_measures() && (needed[id] || writes.empty())) {
      const std::span upstream = std::span(graph).first(id + 1);
      passes.push_back(extract_pass({upstream.begin(), upstream.end()}, {}));
    } else if (const auto write = std::ranges::find(tiles, id, &Write::node);
               write != tiles.end() && needed[id]) {
      passes.push_back(extract_pass(graph, {*write}));
    }
  }
  return passes;
}

std::vector<int> measuring_rounds(const Graph& graph, const std::vector<Write>& writes) {
  const std::vector<bool> needed = needed_by(graph, writes, Reach::all_passes);
  std::vector<int> earliest(graph.size());
  std::vector<int> rounds;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const graph::Operand& operand : graph[id].operands) {
      earliest[id] = std::max(earliest[id], earliest[operand.node]);
    }
    if (const auto* table = std::get_if<graph::Table>(&graph[id].operation);
        table != nullptr && table->after) {
      earliest[id] = earliest[*table->after] + 1;
    }
    if (graph[id].only_measures() && (needed[id] || writes.empty())) {
      rounds.push_back(earliest[id]);
    }
  }
  return rounds;
}

std::vector<Pass> passes_by_size(const Graph& graph, const std::vector<Write>& writes) {
  std::vector<std::vector<Write>> groups;
  auto group = groups.end();
  for (const Write& write : writes) {
    if (write.halvings == 0) {
      group = std::ranges::find(
          groups, graph[write.node].size,
          [&](const std::vector<Write>& each) { return graph[each.front().node].size; });
    }
    if (group == groups.end()) {
      group = groups.emplace(group);
    }
    group->push_back(write);
  }
  std::vector<Pass> passes;
  std::ranges::transform(groups, std::back_inserter(passes),
                         [&](const std::vector<Write>& each) { return extract_pass(graph, each); });
  return passes;
}

Origin origin_of(const Graph& graph, NodeId node) {
  Origin origin{node};
  while (const auto* shift = std::get_if<graph::Shift>(&graph[origin.node].operation)) {
    origin.offset.dx += shift->dx;
    origin.offset.dy += shift->dy;
    origin.node = graph[origin.node].operands.front().node;
  }
  return origin;
}

const graph::Read* moved_read(const Graph& graph, NodeId node) {
  return std::get_if<graph::Read>(&graph[origin_of(graph, node).node].operation);
}

}  // namespace millrace::plan
