#pragma once

#include <filesystem>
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
};

/// One Slurm job, which waits for the one before it.
struct Step {
  std::string name;
  std::string script;
  /// Even if that one has failed. A merge does, so that its log says what is missing.
  bool always_runs = false;
};

std::vector<Step> steps_for(const Order& order);

/// As one word of bash, on one line.
std::string shell_word(const std::string& text);

}  // namespace millrace::slurm
