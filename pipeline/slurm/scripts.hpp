#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace millrace::slurm {

/// What the scripts must know of a job.
struct Order {
  std::filesystem::path program;
  std::filesystem::path folder;        ///< To work in.
  std::vector<std::string> arguments;  ///< The job's, which every step gets.
  bool has_device = false;             ///< If not, a task uses what Slurm has granted it.
  int rounds = 0;                      ///< Of `measure`.
  int shards = 1;
  int most_array_tasks = 1;  ///< 0 where the cluster takes no arrays.
};

/// One Slurm job.
struct Script {
  std::string text;
  std::optional<int> first_shard;  ///< That of its task 0. Empty for a merge.
};

/// Slurm jobs that run side by side, after all of those of the step before.
struct Step {
  std::string name;
  std::vector<Script> scripts;  ///< Several if the shards do not fit in one array.
  /// Even if the step before has failed. A merge does, so that its log says what is missing.
  bool always_runs = false;
};

std::vector<Step> steps_for(const Order& order);

/// As one word of bash, on one line.
std::string shell_word(const std::string& text);

}  // namespace millrace::slurm
