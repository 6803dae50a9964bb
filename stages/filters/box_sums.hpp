#pragma once

#include "graph/context.hpp"

// Sums over a square of side 2 * radius + 1, in a few passes along each axis: see
// kernels/filters/runs.cl, and integer_box_sums.cl for small integers.
namespace millrace::stages {

/// Up to this radius, the count of a square's pixels is exact in a float32.
constexpr int max_box_radius_px = 2000;

/// Adds the nodes that take the mean of every band.
graph::NodeId add_box_mean(graph::Context& context, graph::NodeId node, int radius_px,
                           graph::Edge edge);

/// Adds the nodes that take the moments of every band's valid samples.
graph::NodeId add_box_moments(graph::Context& context, graph::NodeId node, bool may_be_missing,
                              int radius_px, graph::Edge edge);

/// The first arguments of a function that reads moments: `int bands, int alpha_band, int
/// may_be_missing, int pixels`.
std::vector<graph::Argument> moments_arguments(const graph::Image& image, int radius_px);

}  // namespace millrace::stages
