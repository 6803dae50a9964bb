#include "plan/work.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

namespace millrace::plan {
namespace {

/// Which ways from a node to earlier ones are followed, besides its operands.
struct Reach {
  bool earlier_passes = false;  ///< To the reductions of tables and the tiles of functions.
  bool rings = false;           ///< To the nodes whose planes rings hold.
};

std::vector<bool> needed_by(const Graph& graph, const std::vector<Write>& writes, Reach reach) {
  std::vector<NodeId> unvisited(writes.empty() ? 1 : 0, graph.size() - 1);
  std::ranges::transform(writes, std::back_inserter(unvisited), &Write::node);
  std::vector<bool> needed(graph.size());
  while (!unvisited.empty()) {
    const NodeId id = unvisited.back();
    unvisited.pop_back();
    if (needed[id]) {
      continue;
    }
    needed[id] = true;
    const graph::Node& node = graph[id];
    std::ranges::transform(node.operands, std::back_inserter(unvisited), &graph::Operand::node);
    const auto* table = std::get_if<graph::Table>(&node.operation);
    const auto* read = std::get_if<graph::Read>(&node.operation);
    if (reach.earlier_passes && table != nullptr && table->after) {
      unvisited.push_back(*table->after);
    } else if (reach.earlier_passes && read != nullptr && read->call) {
      unvisited.push_back(read->call->tiles);
    } else if (reach.rings && read != nullptr && read->planes) {
      unvisited.push_back(read->planes->ring->source);
    }
  }
  return needed;
}

/// The smallest part of a pass that gives each of its writes a whole number of that store's units.
Size common_unit(const Pass& pass, const std::function<Size(StoreId)>& unit_of) {
  Size common{1, 1};
  for (const Write& write : pass.writes) {
    const Size unit = unit_of(write.store);
    common = smaller(pass.size(), {std::lcm(common.width, unit.width << write.halvings),
                                   std::lcm(common.height, unit.height << write.halvings)});
  }
  return common;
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
  return common_unit(*this, [&](StoreId id) { return stores[id].layout.grid.block; });
}

Size Pass::whole_files(const std::vector<Store>& stores) const {
  return common_unit(*this, [&](StoreId id) { return stores[id].layout.files().block; });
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
  const std::vector<bool> needed = needed_by(graph, {{node}}, {.rings = true});
  for (NodeId id = 0; id <= node; ++id) {
    const auto* read = std::get_if<graph::Read>(&graph[id].operation);
    const auto* call = std::get_if<graph::Call>(&graph[id].operation);
    const bool is_declared = read != nullptr && !read->planes &&
                             (read->nodata || (counts_nan && traits(read->type).is_float));
    if (needed[id] && (is_declared || (call != nullptr && call->marks_missing))) {
      return true;
    }
  }
  return false;
}

Pass extract_pass(const Graph& graph, std::vector<Write> writes) {
  const std::vector<bool> needed = needed_by(graph, writes, {});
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
  const std::vector<bool> needed = needed_by(graph, writes, {.earlier_passes = true});
  std::vector<Pass> passes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].only_measures() && (needed[id] || writes.empty())) {
      const std::span upstream = std::span(graph).first(id + 1);
      passes.push_back(extract_pass({upstream.begin(), upstream.end()}, {}));
      passes.back().reduction = id;
    } else if (const auto write = std::ranges::find(tiles, id, &Write::node);
               write != tiles.end() && needed[id]) {
      passes.push_back(extract_pass(graph, {*write}));
    }
  }
  return passes;
}

std::map<NodeId, int> measuring_rounds(const Graph& graph, const std::vector<Write>& writes) {
  const std::vector<bool> needed = needed_at_all(graph, writes);
  std::vector<int> earliest(graph.size());
  std::map<NodeId, int> rounds;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const graph::Operand& operand : graph[id].operands) {
      earliest[id] = std::max(earliest[id], earliest[operand.node]);
    }
    if (const auto* table = std::get_if<graph::Table>(&graph[id].operation);
        table != nullptr && table->after) {
      earliest[id] = earliest[*table->after] + 1;
    } else if (const graph::PlaneWindow* window = graph[id].plane_window()) {
      earliest[id] = earliest[window->ring->source];
    }
    if ((graph[id].only_measures() || graph[id].reads_volume()) && (needed[id] || writes.empty())) {
      rounds[id] = earliest[id];
    }
    earliest[id] += graph[id].reads_volume() ? 1 : 0;
  }
  return rounds;
}

std::vector<bool> needed_at_all(const Graph& graph, const std::vector<Write>& writes) {
  return needed_by(graph, writes, {.earlier_passes = true, .rings = true});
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
