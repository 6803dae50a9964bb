#pragma once

#include <string>

#include "api/json.hpp"
#include "stage/parameter.hpp"

namespace millrace::cli {

/// Null if it has none.
Json default_json(const stage::Parameter& parameter);

/// "required", "optional" or "default VALUE".
std::string presence(const stage::Parameter& parameter);

}  // namespace millrace::cli
