#pragma once

#include <optional>

#include "graph/context.hpp"

// Converts stored values to what they stand for: physical values (the stored value times the band's
// scale, plus its offset), or the colours of a palette.
namespace millrace::graph {

/// An input as its `unscale` key asks for it: if true, its physical values as `float_type`.
Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale,
                        SampleType float_type);

/// The image's physical values, unless it has no scale or its input says `unscale: false`.
Image physical_values(Context& context, const Image& image);

/// Replaces the stage's input with its physical_values(), and returns those.
const Image& use_physical_values(Context& context);

/// The 8-bit colours of an image of palette indices, or its greys if the palette has no other
/// colours. Further bands become 8-bit too, and a mask takes the place of the nodata index.
Image add_palette_colours(Context& context, const Image& indexed);

}  // namespace millrace::graph
