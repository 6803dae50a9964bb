#pragma once

#include <filesystem>

#include "exec/open_store.hpp"

namespace millrace::exec {

/// The rectangle of a function's `tiles` that gives the rectangle `wanted` of its `results`.
Rect tiles_for(const Rect& wanted, const plan::Store& tiles, const plan::Store& results);

/// Gives `tiles` a sink that calls the caller's function on batches of them, and `results` a source
/// whose blocks become ready as those calls return. The results wait in a spool in `folder`. Tiles
/// that are already marked as done never reach the function.
void open_function(OpenStore& tiles, OpenStore& results, const std::filesystem::path& folder);

}  // namespace millrace::exec
