#pragma once

#include <vector>

#include "graph/pixel_rules.hpp"
#include "stages/stacks/plane_windows.hpp"

// The part of a filter that works along z.
namespace millrace::stages {

/// The planes of a symmetric filter, with `weights[distance]`. Taps that the edge gives the same
/// plane are joined, so a filter costs no more than the stack is deep.
PlaneReading weighted_planes(graph::Context& context, graph::NodeId node,
                             std::vector<double> weights, graph::Edge edge);

/// Like graph::add_average(), for a filter that first sums the weighted taps of `reading`, and then
/// applies `in_plane`, which must not move pixels.
graph::NodeId add_average_in_depth(
    graph::Context& context, const graph::Image& image, graph::Edge edge,
    const PlaneReading& reading,
    const std::function<graph::NodeId(graph::NodeId, graph::Edge)>& in_plane);

/// Adds the median of a square of side 2 * `margin_px` + 1 in each tap's plane. With
/// `keeps_holes`, it is nodata where the centre is.
graph::NodeId add_median_of_planes(graph::Context& context, const graph::Image& image,
                                   const PlaneOperands& planes, std::int64_t taps,
                                   bool keeps_holes);

}  // namespace millrace::stages
