#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "job_arguments.hpp"
#include "run/engine.hpp"

namespace millrace::cli {

struct RunOptions {
  std::optional<std::filesystem::path> report;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> html;
  job::Portion::Step step = job::Portion::Step::whole;  ///< With a shard, `whole` is its part.
  std::optional<std::string> shard;
  bool resume = false;
  bool keep_parts = false;
  bool quiet = false;
  bool summary = false;  ///< Print where the time went, as `profile` does.
};

/// `run`, `profile`, `measure` and `merge`. Prints any failure, and returns the exit status. Call
/// it before any thread starts.
int run_command(const JobArguments& arguments, const RunOptions& options, run::Engine& engine);

}  // namespace millrace::cli
