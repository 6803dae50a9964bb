#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "batch/engine.hpp"
#include "job_arguments.hpp"

namespace millrace::cli {

struct RunOptions {
  std::optional<std::filesystem::path> report;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> html;
  job::Portion::Phase phase = job::Portion::Phase::whole;  ///< `shard` turns `whole` into `part`.
  std::optional<std::string> shard;
  bool resume = false;
  bool keep_parts = false;
  bool quiet = false;
  bool summary = false;  ///< Print where the time went, as `profile` does.
};

/// `run`, `profile`, `measure` and `merge`. Prints any failure, and returns the exit status. Call
/// it before any thread starts. It makes `engine`, which the process can leave open when it exits.
int run_command(const JobArguments& arguments, const RunOptions& options,
                std::optional<batch::Engine>& engine);

}  // namespace millrace::cli
