#pragma once

#include <optional>

#include "graph/context.hpp"

// Converts stored values to what they stand for: physical values (the stored value times the band's
// scale, plus its offset), or the colours of a palette.
namespace millrace::graph {

/// Applies an input's `unscale` key: if it is true, converts the input to physical values of
/// `float_type`.
Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale,
                        SampleType float_type);

/// Returns the image's physical values, or the image itself if it has no scale or its input has an
/// `unscale` key.
Image physical_values(Context& context, const Image& image);

/// Replaces the stage's input with its physical_values(), and returns those.
const Image& use_physical_values(Context& context);

/// Converts palette indices to 8-bit RGB, or to grey if the palette has only greys. Further bands
/// become 8-bit too, and a mask replaces the nodata index.
Image add_palette_colours(Context& context, const Image& indexed);

}  // namespace millrace::graph
