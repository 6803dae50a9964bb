#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "job_arguments.hpp"

namespace millrace::cli {

struct SubmitOptions {
  std::string server;
  std::optional<std::string> preset;
  std::optional<std::filesystem::path> token_file;
  int priority = 0;
  bool wait = false;
};

/// Prints the job's id, or with `json` its record. Returns the exit status. Call it before any
/// thread starts.
int submit_command(const JobArguments& arguments, const SubmitOptions& options, bool json);

}  // namespace millrace::cli
