#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "slurm/scripts.hpp"

// Slurm's commands, as found on the PATH. A failure is an ErrorKind::file, in their words.
namespace millrace::slurm {

struct Queued {
  std::string step;
  std::string id;
  std::string cluster;             ///< Empty for the default one.
  std::optional<int> first_shard;  ///< See Script.
};

using Warn = std::function<void(const std::string&)>;

/// Throws ErrorKind::job for one that would undo the order of the steps.
void check_options(const std::vector<std::string>& options);

/// The most tasks that an array may have on the cluster that sbatch's `options` choose. It is
/// Slurm's default if `scontrol` does not say.
int most_array_tasks(const std::vector<std::string>& options);

/// The command that takes a step's script. `after` has the ids of the step before it, if any, with
/// colons between them.
std::vector<std::string> sbatch_command(const Step& step, const std::vector<std::string>& options,
                                        const std::string& after);

/// If Slurm refuses a step, those before it are cancelled.
std::vector<Queued> submit(const std::vector<Step>& steps, const std::vector<std::string>& options,
                           const Warn& warn);

/// Waits for the last step to end. Returns what has failed, as in "run: shard 3 (job 41_3) ended as
/// TIMEOUT". It asks the queue, so it needs no accounting. If Slurm forgets the last step before
/// its end is seen, as under a short MinJobAge, `has_outputs` decides.
std::vector<std::string> await(const std::vector<Queued>& jobs,
                               const std::function<bool()>& has_outputs, const Warn& warn);

}  // namespace millrace::slurm
