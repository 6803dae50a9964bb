#pragma once

#include <optional>
#include <string>

namespace millrace::cli {

struct StagesOptions {
  bool schema = false;
  bool markdown = false;
};

/// Lists every stage, or describes the one named. Prints to standard output, and throws Error.
void stages_command(const std::optional<std::string>& name, const StagesOptions& options,
                    bool json);

}  // namespace millrace::cli
