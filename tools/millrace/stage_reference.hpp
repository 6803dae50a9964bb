#pragma once

#include <string>

#include "stage/registry.hpp"

namespace millrace::cli {

/// The text of docs/stage-reference.md.
std::string stage_reference(const stage::Registry& registry);

}  // namespace millrace::cli
