#pragma once

#include "plan/work.hpp"
#include "stage/context.hpp"

namespace millrace::plan {

/// The 8-bit colours of an image of palette indices, or its greys if the palette has no other
/// colours. Further bands become 8-bit too, and a mask takes the place of the nodata index.
stage::Image add_palette_colours(Graph& graph, const stage::Image& indexed);

}  // namespace millrace::plan
