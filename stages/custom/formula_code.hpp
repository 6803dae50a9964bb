#pragma once

#include <vector>

#include "graph/context.hpp"
#include "stages/custom/formula.hpp"

namespace millrace::stages {

/// Adds the node that evaluates one formula for every band, or one formula for each band.
///
/// The formulas' names must have been looked up. They may use `place`, `band`, `width`, `height`,
/// and `image_N` for the pixels of `images[N]`.
///
/// Short formulas become OpenCL statements. A compiler's time and memory grow faster than the code,
/// so long ones become a table of instructions, which a small loop on the device interprets.
graph::NodeId add_formulas(graph::Context& context, const std::vector<Formula>& formulas,
                           const std::vector<graph::NodeId>& images, Size size, int bands);

}  // namespace millrace::stages
