#pragma once

#include <optional>
#include <string>

namespace millrace::cli {

/// Lists every stage, or describes the one named. Prints to standard output, and throws Error.
void stages_command(const std::optional<std::string>& name, bool json);

}  // namespace millrace::cli
