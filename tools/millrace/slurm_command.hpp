#pragma once

#include <string>
#include <vector>

#include "job_arguments.hpp"

namespace millrace::cli {

struct SlurmOptions {
  int shards = 1;
  bool dry_run = false;
  std::vector<std::string> sbatch;
};

/// `submit --slurm`. Prints each step's id, and returns the exit status.
int slurm_command(const JobArguments& arguments, const SlurmOptions& options, bool wait, bool json);

}  // namespace millrace::cli
