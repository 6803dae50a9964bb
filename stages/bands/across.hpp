#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/context.hpp"

namespace millrace::stages {

/// Throws ErrorKind::job unless the images that `names` names have the same number of bands.
void require_same_bands(const graph::Context& context, const std::vector<std::string>& names);

/// Makes one image of several on one grid, sample by sample, skipping nodata and clear pixels. `op`
/// is median, mean, min, max, first, last or count. A mean may have a band of `weights` for each.
graph::Image add_reduced(graph::Context& context, std::vector<graph::Image> images,
                         const std::string& op, std::span<const graph::NodeId> weights = {});

}  // namespace millrace::stages
