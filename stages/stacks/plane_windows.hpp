#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/context.hpp"

// How a stage reads several planes of a stack at once. kernels/stacks/planes.cl has the other side.
namespace millrace::stages {

/// The two windows through which a call reads planes.
struct PlaneOperands {
  graph::Operand samples;
  graph::Operand taps;
  /// The planes have this many more pixels on each side than the result.
  std::int64_t margin_px = 0;

  std::vector<graph::Operand> operands() const { return {samples, taps}; }
};

/// Which planes each plane of a result reads.
struct PlaneReading {
  char axis = 'Z';
  std::int64_t most_taps = 0;
  /// The most consecutive positions that one plane's taps and centre lie in.
  std::int64_t span = 1;
  std::function<graph::Taps(std::int64_t position)> taps;
  /// The result's axis, if it is not the source's.
  std::optional<graph::NodeAxis> result;
  graph::PlaneRing::Use use = graph::PlaneRing::Use::sliding;
};

/// Declares the optional `radius_z`. radius_z_argument() is empty if a stage has none, or none is
/// given.
graph::Parameter radius_z_parameter(int maximum, std::string help);
std::optional<int> radius_z_argument(const graph::Context& context);

/// A node's axis, which has one position if the node does not vary along it. Warns if a stage asks
/// for z where the stack only has t, or the reverse.
graph::NodeAxis axis_of(graph::Context& context, graph::NodeId node, char name);

PlaneOperands add_plane_window(graph::Context& context, graph::NodeId node,
                               const PlaneReading& reading);

/// The planes from `radius_z` before each to as many after it, as taps of weight 1. Where the edge
/// repeats a plane, so do the taps.
PlaneReading neighbouring_planes(graph::Context& context, graph::NodeId node, int radius_z,
                                 graph::Edge edge);

/// Reads `reading`, with a square of pixels around each. The planes get a margin, as `edge` says.
PlaneOperands add_box_window(graph::Context& context, graph::NodeId node, int radius_px,
                             const PlaneReading& reading, graph::Edge edge);

/// Adds a call that takes the planes as its first two operands, and gives `bands` bands.
graph::NodeId add_plane_call(graph::Context& context, const PlaneOperands& planes, int bands,
                             graph::Call call);

/// Adds a node that is the plane at the centre of the window. `type` is that of the planes' source.
graph::NodeId add_centre_plane(graph::Context& context, const PlaneOperands& planes,
                               graph::NodeType type);

/// Adds a node with the planes from `first` on, `count` of them, along an axis.
graph::NodeId add_plane_range(graph::Context& context, graph::NodeId node, char axis,
                              std::int64_t first, std::int64_t count);

/// Adds a running total of `node` along an axis, and returns a node that is its last plane. `step`
/// takes the node's pixels and then the planes, whose centre is the total before. It gives `bands`.
graph::NodeId add_running_total(graph::Context& context, graph::NodeId node, char axis, int bands,
                                graph::Call step);

}  // namespace millrace::stages
