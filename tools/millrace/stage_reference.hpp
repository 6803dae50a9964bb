#pragma once

#include <string>

#include "graph/registry.hpp"

namespace millrace::cli {

/// The text of docs/reference/stages.md.
std::string stage_reference(const graph::Registry& registry);

}  // namespace millrace::cli
