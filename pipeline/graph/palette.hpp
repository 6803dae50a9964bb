#pragma once

#include "graph/context.hpp"

namespace millrace::graph {

/// The 8-bit colours of an image of palette indices, or its greys if the palette has no other
/// colours. Further bands become 8-bit too, and a mask takes the place of the nodata index.
Image add_palette_colours(Context& context, const Image& indexed);

}  // namespace millrace::graph
