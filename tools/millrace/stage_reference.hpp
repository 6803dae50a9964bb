#pragma once

#include <string>

#include "graph/registry.hpp"

namespace millrace::cli {

/// The text of docs/stage-reference.md.
std::string stage_reference(const graph::Registry& registry);

}  // namespace millrace::cli
