#pragma once

#include "api/json.hpp"
#include "graph/registry.hpp"

namespace millrace::cli {

/// A JSON Schema (draft 7) for editors. It checks each value on its own: what depends on other
/// values or on the images is left to `millrace plan`.
Json job_schema(const graph::Registry& registry);

}  // namespace millrace::cli
