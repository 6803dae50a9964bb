#pragma once

#include <string>

#include "graph/registry.hpp"
#include "millrace/tiles.hpp"

namespace millrace::stages {

/// Declares a stage that runs a function of the calling program on every tile.
graph::Definition tile_function_stage(const std::string& name, TileFunction function);

}  // namespace millrace::stages
