#include "graph/graph.hpp"

#include <utility>

namespace millrace::graph {
namespace {

NodeType inferred_type(const Graph& graph, const Node& node) {
  if (const auto* read = std::get_if<Read>(&node.operation)) {
    return traits(read->type).is_float ? NodeType{}
                                       : NodeType{read->type, read->nodata.has_value()};
  }
  const auto* call = std::get_if<Call>(&node.operation);
  if (call != nullptr && call->type) {
    return call->type->or_missing(call->marks_missing);
  }
  if (node.operands.empty() || (call != nullptr && !call->only_moves)) {
    return {};
  }
  // A table only says where samples come from. The 0 beyond an edge is in every type's range.
  NodeType type = graph[node.operands.front().node].type;
  for (const Operand& operand : node.operands) {
    if (!graph[operand.node].is<Table>()) {
      type = common_type(type, graph[operand.node].type);
    }
  }
  return type.or_missing(call != nullptr && call->marks_missing);
}

/// A node has its first operand's kind, but arithmetic on labels gives a measurement.
ImageKind inferred_kind(const Graph& graph, const Node& node) {
  if (node.operands.empty()) {
    return node.kind;
  }
  const auto* call = std::get_if<Call>(&node.operation);
  const bool computes = call != nullptr && !call->only_moves && !node.type.integer;
  const ImageKind kind = graph[node.operands.front().node].kind;
  return computes && kind == ImageKind::labels ? ImageKind::measurement : kind;
}

StackAxes inferred_axes(const Graph& graph, const Node& node) {
  if (const PlaneWindow* window = node.plane_window()) {
    return window->axes;
  }
  if (const auto* read = std::get_if<Read>(&node.operation); read != nullptr && read->call) {
    return graph[read->call->tiles].axes;
  }
  StackAxes axes = node.axes;
  for (const Operand& operand : node.operands) {
    axes = common_axes(axes, graph[operand.node].axes);
  }
  return axes;
}

}  // namespace

NodeType NodeType::of_range(double lowest, double highest, bool may_be_missing) {
  // The types are in order of size.
  for (const SampleTraits& sample : sample_types()) {
    if (!sample.is_float && sample.lowest <= lowest && highest <= sample.highest) {
      return {sample.type, may_be_missing};
    }
  }
  return {};
}

SampleType NodeType::exact_type(SampleType real) const {
  if (!integer || !may_be_missing) {
    return sample_type(real);
  }
  return traits(*integer).bytes < 4 ? SampleType::float32 : SampleType::float64;
}

NodeType common_type(const NodeType& a, const NodeType& b) {
  if (!a.integer || !b.integer) {
    return {};
  }
  const SampleTraits& one = traits(*a.integer);
  const SampleTraits& other = traits(*b.integer);
  return NodeType::of_range(std::min(one.lowest, other.lowest),
                            std::max(one.highest, other.highest),
                            a.may_be_missing || b.may_be_missing);
}

NodeId add_node(Graph& graph, Node node) {
  node.type = inferred_type(graph, node);
  node.kind = inferred_kind(graph, node);
  node.axes = inferred_axes(graph, node);
  graph.push_back(std::move(node));
  return graph.size() - 1;
}

}  // namespace millrace::graph
