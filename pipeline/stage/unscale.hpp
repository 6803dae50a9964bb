#pragma once

#include <optional>

#include "stage/context.hpp"

namespace millrace::stage {

/// An input as its `unscale` key asks for it: if true, float32 with scale and offset applied.
Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale);

}  // namespace millrace::stage
