// Runs a job in shards on a Slurm cluster: writes its scripts, submits them and waits for them.
// Slurm's commands are found on the PATH. A failure of one is an ErrorKind::file with its message.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace millrace::slurm {

/// What the scripts need to know about a job.
struct ShardedJob {
  std::filesystem::path program;
  std::filesystem::path folder;        ///< The working directory.
  std::vector<std::string> arguments;  ///< The arguments that describe the job.
  bool has_device = false;             ///< If false, a task uses what Slurm grants it.
  int rounds = 0;                      ///< How many rounds of `measure` the job needs.
  int shards = 1;
  int max_array_tasks = 1;  ///< 0 where the cluster takes no arrays.
};

/// One Slurm job.
struct Script {
  std::string text;
  std::optional<int> first_shard;  ///< The shard of array task 0. Empty for a merge.
};

/// Slurm jobs that run in parallel, after all the jobs of the previous phase.
struct Phase {
  std::string name;
  std::vector<Script> scripts;  ///< Several if the shards do not fit in one array.
  /// The phase runs even after a failure. A merge does, so that its log says what is missing.
  bool always_runs = false;
};

/// Returns the phases in order: each round of `measure`, then `run`, then `merge`.
std::vector<Phase> make_phases(const ShardedJob& sharded);

/// Quotes text as one bash word on one line.
std::string shell_quote(const std::string& text);

struct SubmittedJob {
  std::string phase;
  std::string id;
  std::string cluster;             ///< Empty for the default one.
  std::optional<int> first_shard;  ///< See Script.
};

using Warn = std::function<void(const std::string&)>;

/// Throws ErrorKind::job for an sbatch option that would break the order of the phases.
void check_options(const std::vector<std::string>& options);

/// The most tasks that an array may have on the cluster that sbatch's `options` choose. Returns
/// Slurm's default if `scontrol` does not say.
int max_array_tasks(const std::vector<std::string>& options);

/// The command that submits a phase's script from standard input. `after` holds the job ids of the
/// previous phase, if any, joined by colons.
std::vector<std::string> sbatch_command(const Phase& phase, const std::vector<std::string>& options,
                                        const std::string& after);

/// Submits every script. If Slurm rejects one, the jobs already submitted are cancelled.
std::vector<SubmittedJob> submit(const std::vector<Phase>& phases,
                                 const std::vector<std::string>& options, const Warn& warn);

/// Waits for the last phase to end. Returns the failures, as in "run: shard 3 (job 41_3) ended as
/// TIMEOUT". It polls squeue, so it needs no accounting. If Slurm forgets the last job before
/// its end is seen, as under a short MinJobAge, `has_outputs` decides.
std::vector<std::string> await(const std::vector<SubmittedJob>& jobs,
                               const std::function<bool()>& has_outputs, const Warn& warn);

}  // namespace millrace::slurm
