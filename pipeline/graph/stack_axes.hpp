#pragma once

#include <cstdint>
#include <optional>

#include "core/planes.hpp"

namespace millrace::graph {

/// One axis of a stack, as far as one node of a graph has it.
struct NodeAxis {
  Axis axis;
  /// The position in the job's inputs that position 0 comes from. Empty if a plane of the node
  /// stands for no single plane of the inputs.
  std::optional<std::int64_t> first = 0;

  bool operator==(const NodeAxis&) const = default;
};

/// The axes of a node. An axis is empty if the node does not vary along it, so that it suits a
/// stack of any size. Plain pages count as depth.
struct StackAxes {
  std::optional<NodeAxis> t;
  std::optional<NodeAxis> z;
  bool has_plain_pages = false;

  const std::optional<NodeAxis>& along(char name) const { return name == 'T' ? t : z; }
  std::optional<NodeAxis>& along(char name) { return name == 'T' ? t : z; }
  std::int64_t size_along(char name) const { return along(name).value_or(NodeAxis{}).axis.size; }

  bool operator==(const StackAxes&) const = default;
};

/// The axes of a node that is computed from two others. An axis with one position is broadcast.
/// Throws ErrorKind::job if the sizes differ otherwise.
StackAxes common_axes(StackAxes one, const StackAxes& other);

}  // namespace millrace::graph
