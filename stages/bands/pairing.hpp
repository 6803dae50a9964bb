#pragma once

#include "graph/context.hpp"

namespace millrace::stages {

/// `image`, with its bands in the order of `reference`'s if the two have the same set of band
/// names. Otherwise bands pair by position, and it is returned as it is. Alpha keeps its place.
graph::Image paired_by_name(graph::Context& context, const graph::Image& image,
                            const ImageInfo& reference);

}  // namespace millrace::stages
