#pragma once

#include <vector>

#include "stages/maps/layers.hpp"
#include "stages/maps/placement.hpp"
#include "stages/maps/sampling.hpp"

namespace millrace::stages {

/// Resamples the files of an `each` input onto `grid`, each file by itself. The layers are as for
/// add_aligned_layers().
///
/// The grid is cut into cells, within which positions are interpolated. The atlas has a block for
/// each cell, and in that a layer for each file under the cell, with just the patch that it reads.
std::vector<ImageLayer> add_resampled_layers(graph::Context& context, const graph::Image& files,
                                             const Placement& placement, const geo::MapGrid& grid,
                                             const SamplingFilter& filter, bool with_weights);

}  // namespace millrace::stages
