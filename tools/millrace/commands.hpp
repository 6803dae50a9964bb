// The subcommands that main.cpp dispatches to, apart from `run` and `plan`. Each prints its result
// to standard output and may throw Error. Those that return an int return the exit status.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "job/request.hpp"
#include "job_arguments.hpp"
#include "server/settings.hpp"

namespace millrace::cli {

struct TuneOptions {
  double seconds = 30;
  bool quiet = false;
};

/// Searches for a job's fastest launch configuration. Call this before any thread starts.
int tune_command(const JobArguments& arguments, const TuneOptions& options, bool as_json);

struct DevicesOptions {
  bool measure = false;
  /// `device` limits the list, and `device_memory` caps what measuring takes.
  job::Request::Settings resources;
};

/// Lists the OpenCL devices with their limits.
void devices_command(const DevicesOptions& options, bool json);

struct StagesOptions {
  bool schema = false;
  bool markdown = false;
};

/// Lists every stage, or describes the one named.
void stages_command(const std::optional<std::string>& name, const StagesOptions& options,
                    bool json);

struct InfoOptions {
  bool stats = false;
  job::Request::Settings resources;  ///< Used only with `stats`.
};

/// Describes an image from its header.
void info_command(const std::filesystem::path& file, const InfoOptions& options, bool json);

/// Serves until a signal arrives. Call this before any thread starts.
void serve_command(const server::Settings& settings);

struct SubmitOptions {
  std::string server;
  std::optional<std::string> preset;
  std::optional<std::filesystem::path> token_file;
  int priority = 0;
  bool wait = false;
};

/// Sends a job to a server, and prints its id, or with `json` its record. Call this before any
/// thread starts.
int submit_command(const JobArguments& arguments, const SubmitOptions& options, bool json);

struct SlurmOptions {
  int shards = 1;
  bool dry_run = false;
  std::vector<std::string> sbatch;  ///< The options after "--".
};

/// `submit --slurm`. Prints the id of each Slurm job.
int slurm_command(const JobArguments& arguments, const SlurmOptions& options, bool wait, bool json);

}  // namespace millrace::cli
