#include "plan/spooling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/units.hpp"
#include "plan/bounds.hpp"

namespace millrace::plan {
namespace {

using graph::Node;
using graph::Operand;

bool is_wide(const Store& store) {
  return !store.is_spool && store.layout.grid.columns() == 1;
}

std::int64_t power_of_two_within(std::int64_t wanted, std::int64_t least, std::int64_t most) {
  const auto within = static_cast<std::uint64_t>(std::clamp(wanted, least, most));
  return static_cast<std::int64_t>(std::bit_floor(within));
}

/// Adds the store of a spool. If the spool is copied from or to a store of whole rows, that is
/// `wide`; the spool's blocks are then kept low, since a row of them must be held.
StoreId add_spool(std::vector<Store>& stores, const Node& node, SampleType type,
                  const Store* wide) {
  Store spool{
      .name = "spool of " + node.label, .bands = node.bands, .type = type, .is_spool = true};
  const std::int64_t pixels = power_of_two_within(256 * kib / spool.pixel_bytes(), 16, 16384);
  std::int64_t height = power_of_two_within(std::llround(std::sqrt(pixels)), 1, pixels);
  if (wide != nullptr) {
    const std::int64_t row_bytes = wide->layout.grid.image.width * wide->pixel_bytes();
    height = power_of_two_within(4 * mib / row_bytes, 1, height);
  }
  spool.layout.grid = {node.size, smaller(node.size, {pixels / height, height})};
  stores.push_back(std::move(spool));
  return stores.size() - 1;
}

/// The narrowest storage that gives back every value of a node exactly. If an integer may be
/// missing, the next integer above its range stands for nodata.
graph::Read exact_storage(const graph::NodeType& type, SampleType real) {
  if (type.integer) {
    const SampleTraits& sample = traits(*type.integer);
    const double highest = sample.highest + (type.may_be_missing ? 1 : 0);
    const auto stored = graph::NodeType::of_range(sample.lowest, highest, false).integer;
    if (stored && traits(*stored).bytes < traits(real).bytes) {
      return {.type = *stored,
              .nodata = type.may_be_missing ? std::optional(highest) : std::nullopt};
    }
  }
  return {.type = real};
}

/// Adds a pass that spools the `needed` region of `node`, and returns a node that reads it back.
NodeId spool_region(Graph& graph, NodeId node, const Rect& needed, SampleType real,
                    std::vector<Store>& stores, std::vector<Pass>& passes) {
  const NodeId region = add_shift(graph, node, needed.size(), {needed.x, needed.y});
  const graph::Read* moved = moved_read(graph, node);
  graph::Read read = moved != nullptr ? *moved : exact_storage(graph[node].type, real);
  read.call = nullptr;
  const Packing packing{.type = read.type,
                        .missing = read.nodata.value_or(traits(read.type).is_float ? NAN : 0),
                        .verbatim = moved != nullptr};
  const bool from_wide = moved != nullptr && is_wide(stores[moved->store]);
  read.store =
      add_spool(stores, graph[region], read.type, from_wide ? &stores[moved->store] : nullptr);
  passes.push_back(extract_pass(graph, {{region, read.store, packing}}));
  Node spooled = graph[region];
  spooled.operands.clear();
  spooled.operation = read;
  graph.push_back(std::move(spooled));
  return add_shift(graph, graph.size() - 1, graph[node].size, {-needed.x, -needed.y});
}

std::vector<Pass> spool_nodes(const Pass& pass, const std::vector<bool>& spooled,
                              std::vector<Store>& stores, SampleType real) {
  const Regions whole = infer_bounds(pass, Rect::of(pass.size()));
  std::vector<Pass> passes;
  Graph graph;
  std::vector<NodeId> new_id;
  for (NodeId id = 0; id < pass.graph.size(); ++id) {
    NodeId copy = graph.size();
    for (Operand& operand : graph.emplace_back(pass.graph[id]).operands) {
      operand.node = new_id[operand.node];
    }
    if (spooled[id]) {
      copy = spool_region(graph, copy, whole.computed[id], real, stores, passes);
    }
    new_id.push_back(copy);
  }
  if (!passes.empty()) {
    std::vector<Write> writes = pass.writes;
    for (Write& write : writes) {
      write.node = new_id[write.node];
    }
    passes.push_back(extract_pass(graph, std::move(writes)));
  }
  return passes;
}

/// Whether each node, or one that it comes from, has more than one user.
std::vector<bool> shared_upstream(const Pass& pass) {
  std::vector<int> users(pass.graph.size());
  for (const Write& write : pass.writes) {
    ++users[write.node];
  }
  for (const Node& node : pass.graph) {
    for (const Operand& operand : node.operands) {
      ++users[operand.node];
    }
  }
  std::vector<bool> shared(pass.graph.size());
  for (NodeId id = 0; id < pass.graph.size(); ++id) {
    shared[id] = users[id] > 1 ||
                 std::ranges::any_of(pass.graph[id].operands,
                                     [&](const Operand& operand) { return shared[operand.node]; });
  }
  return shared;
}

}  // namespace

std::vector<Pass> spool_between_windows(const Pass& pass, std::vector<Store>& stores,
                                        SampleType real) {
  const std::vector<bool> shared = shared_upstream(pass);
  std::vector<bool> follows_window(pass.graph.size());
  std::vector<bool> spooled(pass.graph.size());
  for (NodeId id = 0; id < pass.graph.size(); ++id) {
    const Node& node = pass.graph[id];
    for (const Operand& operand : node.operands) {
      follows_window[id] = follows_window[id] || operand.window || follows_window[operand.node];
      spooled[operand.node] =
          spooled[operand.node] || (operand.window && follows_window[operand.node]);
    }
    const bool moves_far =
        node.is<graph::Shift>() ||
        (!node.operands.empty() && node.operands.front().order != graph::Order::kept);
    spooled[id] = moves_far && shared[node.operands.front().node];
  }
  return spool_nodes(pass, spooled, stores, real);
}

std::vector<Pass> spool_wide_reads(const Pass& pass, std::vector<Store>& stores, SampleType real) {
  std::vector<bool> spooled;
  for (const Node& node : pass.graph) {
    const auto* read = std::get_if<graph::Read>(&node.operation);
    spooled.push_back(read != nullptr && is_wide(stores[read->store]));
  }
  return spool_nodes(pass, spooled, stores, real);
}

std::vector<Pass> spool_wide_writes(const Pass& pass, std::vector<Store>& stores,
                                    SampleType /*real*/) {
  std::vector<Pass> passes{pass};
  for (std::size_t index = 0; index < pass.writes.size(); ++index) {
    const Write& write = pass.writes[index];
    if (is_wide(stores[write.store])) {
      const Node& node = pass.graph[write.node];
      const SampleType type = write.packing.type;
      const StoreId spool = add_spool(stores, node, type, &stores[write.store]);
      passes.front().writes[index].store = spool;
      Graph copy;
      add_node(copy, {node.label, node.size, node.bands, {}, graph::Read{spool, type}, node.kind});
      passes.push_back({std::move(copy), {{0, write.store, {.type = type, .verbatim = true}}}});
    }
  }
  return passes.size() > 1 ? passes : std::vector<Pass>();
}

}  // namespace millrace::plan
