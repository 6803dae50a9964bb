#include "stages/stacks/plane_windows.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "stages/geometry/mirroring.hpp"
#include "stages/geometry/padding.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Integers of 8 or 16 bits stay so in a ring. The planner puts the job's real type in place of any
/// float.
SampleType ring_type(const NodeType& type) {
  const bool is_narrow = type.integer && traits(*type.integer).bytes <= 2 && !type.may_be_missing;
  return is_narrow ? *type.integer : SampleType::float32;
}

/// `model` has the size and the axes of the ring's source.
PlaneOperands add_ring_read(Context& context, std::shared_ptr<const PlaneRing> ring, NodeId model,
                            int bands, const NodeType& type, const PlaneReading& reading) {
  constexpr std::int64_t heading_numbers = 3;
  StackAxes axes = context.node(model).axes;
  const std::int64_t most_planes =
      std::min({reading.most_taps + 1, reading.span, axes.size_along(reading.axis)});
  if (reading.result) {
    axes.along(reading.axis) = reading.result;
  }
  const auto window = std::make_shared<const PlaneWindow>(
      PlaneWindow{std::move(ring), reading.taps, most_planes, axes});
  const NodeId read = context.add_read(context.node(model).size, bands,
                                       {.type = ring_type(type), .planes = window});
  return {{.node = read,
           .window = [](const Rect& rect) { return rect; },
           .format = BufferFormat::stored},
          context.add_row(heading_numbers + 2 * reading.most_taps, {.taps_of = 0})};
}

/// The position whose plane an edge repeats at `position`, or -1 for a plane of zeros.
std::int64_t repeated_position(std::int64_t position, std::int64_t size, Edge::Mode mode) {
  if (mode == Edge::Mode::mirror) {
    return mirrored_range(position, position, size).first;
  }
  const std::int64_t nearest = std::clamp<std::int64_t>(position, 0, size - 1);
  return mode == Edge::Mode::zero && nearest != position ? -1 : nearest;
}

}  // namespace

Parameter radius_z_parameter(int maximum, std::string help) {
  return {.name = "radius_z",
          .kind = Kind::integer,
          .help = std::move(help),
          .minimum = 0,
          .maximum = static_cast<double>(maximum)};
}

std::optional<int> radius_z_argument(const Context& context) {
  return context.arguments().has("radius_z")
             ? std::optional(static_cast<int>(context.arguments().integer("radius_z")))
             : std::nullopt;
}

NodeAxis axis_of(Context& context, NodeId node, char name) {
  const StackAxes& axes = context.node(node).axes;
  if (!axes.along(name) && axes.size_along(name == 'Z' ? 'T' : 'Z') > 1) {
    context.warn(name == 'Z' ? "the stack has planes only along t, so each is taken alone; if they "
                               "are slices, give the input axes: ZYX"
                             : "the stack has planes only along z, so each is taken alone; if they "
                               "are times, give the input axes: TYX");
  }
  return axes.along(name).value_or(NodeAxis{{name}});
}

PlaneOperands add_plane_window(Context& context, NodeId node, const PlaneReading& reading) {
  return add_ring_read(
      context,
      std::make_shared<const PlaneRing>(PlaneRing{node, reading.axis, reading.use, reading.span}),
      node, context.node(node).bands, NodeType(context.type_of(node)), reading);
}

PlaneReading neighbouring_planes(Context& context, NodeId node, int radius_z, Edge edge) {
  const std::int64_t depth = axis_of(context, node, 'Z').axis.size;
  const auto taps = [=](std::int64_t position) {
    Taps all{position};
    for (std::int64_t offset = -radius_z; offset <= radius_z; ++offset) {
      all.list.push_back({repeated_position(position + offset, depth, edge.mode)});
    }
    return all;
  };
  return {.most_taps = 2 * radius_z + 1, .span = 2 * radius_z + 1, .taps = taps};
}

PlaneOperands add_box_window(Context& context, NodeId node, int radius_px,
                             const PlaneReading& reading, Edge edge) {
  if (radius_px > 0) {
    node = add_padding(context, node, Rect::of(context.node(node).size).grown(radius_px, radius_px),
                       edge.mode);
  }
  PlaneOperands planes = add_plane_window(context, node, reading);
  planes.margin_px = radius_px;
  planes.samples.window = [radius_px](const Rect& rect) {
    return rect.grown(radius_px, radius_px).moved(radius_px, radius_px);
  };
  return planes;
}

NodeId add_plane_call(Context& context, const PlaneOperands& planes, int bands, Call call) {
  const Rect padded = Rect::of(context.node(planes.samples.node).size);
  return context.add(padded.grown(-planes.margin_px, -planes.margin_px).size(), bands,
                     planes.operands(), std::move(call));
}

NodeId add_centre_plane(Context& context, const PlaneOperands& planes, NodeType type) {
  const int bands = context.node(planes.samples.node).bands;
  return add_plane_call(context, planes, bands,
                        {.file = "planes",
                         .function = "centre_of_planes",
                         .arguments = {bands, LaunchInt{planes.margin_px}},
                         .only_moves = true,
                         .type = type});
}

NodeId add_plane_range(Context& context, NodeId node, char axis, std::int64_t first,
                       std::int64_t count) {
  NodeAxis result = context.node(node).axes.along(axis).value_or(NodeAxis{{axis}});
  result.axis.size = count;
  if (result.first) {
    *result.first += first;
  }
  const PlaneReading reading{
      .axis = axis,
      .taps = [first](std::int64_t position) { return Taps{first + position}; },
      .result = result};
  const NodeType type = context.type_of(node);
  return add_centre_plane(context, add_plane_window(context, node, reading), type);
}

NodeId add_running_total(Context& context, NodeId node, char axis, int bands, Call step) {
  const NodeType type = step.type.value_or(NodeType());
  const std::int64_t last = context.node(node).axes.size_along(axis) - 1;
  const auto ring = std::make_shared<PlaneRing>(PlaneRing{0, axis, PlaneRing::Use::running, 2});
  const PlaneOperands before = add_ring_read(
      context, ring, node, bands, type,
      {.axis = axis, .taps = [](std::int64_t position) { return Taps{position - 1}; }});
  ring->source = context.add(context.node(node).size, bands, {{node}, before.samples, before.taps},
                             std::move(step));
  const PlaneReading whole{.axis = axis,
                           .taps = [last](std::int64_t) { return Taps{last}; },
                           .result = NodeAxis{{axis}, std::nullopt}};
  return add_centre_plane(context, add_ring_read(context, ring, node, bands, type, whole), type);
}

}  // namespace millrace::stages
