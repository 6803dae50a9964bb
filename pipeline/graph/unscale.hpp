#pragma once

#include <optional>

#include "graph/context.hpp"

// A band's physical value is its stored value times its scale, plus its offset.
namespace millrace::graph {

/// An input as its `unscale` key asks for it: if true, its physical values as `float_type`.
Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale,
                        SampleType float_type);

/// The image's physical values, unless it has no scale or its input says `unscale: false`.
Image physical_values(Context& context, const Image& image);

/// Replaces the stage's input with its physical_values(), and returns those.
const Image& use_physical_values(Context& context);

}  // namespace millrace::graph
