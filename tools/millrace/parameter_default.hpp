#pragma once

#include <string>

#include "api/json.hpp"
#include "graph/registry.hpp"

namespace millrace::cli {

/// Null if it has none.
Json default_json(const graph::Parameter& parameter);

/// "required", "optional" or "default VALUE".
std::string presence(const graph::Parameter& parameter);

}  // namespace millrace::cli
