#pragma once

#include <filesystem>
#include <optional>

#include "job_arguments.hpp"
#include "run/engine.hpp"

namespace millrace::cli {

struct RunOptions {
  std::optional<std::filesystem::path> report;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> html;
  bool resume = false;
  bool quiet = false;
  bool summary = false;  ///< Print where the time went, as `profile` does.
};

/// `run` and `profile`. Prints any failure, and returns the exit status. Call it before any thread
/// starts.
int run_command(const JobArguments& arguments, const RunOptions& options, run::Engine& engine);

}  // namespace millrace::cli
