#include "slurm/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gio/gio.h>
#include <glib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <regex>
#include <sstream>
#include <string_view>
#include <thread>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace millrace::slurm {
namespace {

constexpr std::string_view choose_device_snippet = R"(if [[ ${SLURM_JOB_GPUS-} ]]; then
  device=all
else
  device=cpu
fi
)";

/// Writes one script. A user's text appears only in quoted words, never in a directive or a
/// comment.
std::string script_for(const ShardedJob& sharded, std::string_view command,
                       std::optional<int> first_shard) {
  const bool is_array = first_shard && sharded.max_array_tasks > 0;
  std::string script = fmt::format(
      "#!/usr/bin/env bash\n"
      "#SBATCH --job-name=millrace-{}\n"
      "#SBATCH --nodes=1\n"
      "#SBATCH --ntasks=1\n"
      "#SBATCH --requeue\n"
      "#SBATCH --open-mode=append\n",
      command);
  if (is_array) {
    script += fmt::format("#SBATCH --array=0-{}\n",
                          std::min(sharded.shards - *first_shard, sharded.max_array_tasks) - 1);
  }
  script += fmt::format(
      "set -eu\n"
      "cd -- {}\n"
      "export POCL_MAX_PTHREAD_COUNT=\"${{POCL_MAX_PTHREAD_COUNT:-$SLURM_CPUS_ON_NODE}}\"\n"
      "{}exec {} {}",
      shell_quote(sharded.folder), sharded.has_device ? "" : choose_device_snippet,
      shell_quote(sharded.program), command);
  for (const std::string& argument : sharded.arguments) {
    script += " \\\n  " + shell_quote(argument);
  }
  script += sharded.has_device ? "" : " \\\n  --device=\"$device\"";
  if (first_shard) {
    const std::string shard = is_array ? fmt::format("$((SLURM_ARRAY_TASK_ID + {}))", *first_shard)
                                       : std::to_string(*first_shard);
    script += fmt::format(" \\\n  --shard=\"{}/{}\"", shard, sharded.shards);
  }
  return script + " --resume\n";
}

/// MaxArraySize bounds a task's index too, so every array counts from 0.
std::vector<Script> shard_scripts(const ShardedJob& sharded, std::string_view command) {
  std::vector<Script> scripts;
  for (int first = 0; first < sharded.shards; first += std::max(sharded.max_array_tasks, 1)) {
    scripts.push_back({script_for(sharded, command, first), first});
  }
  return scripts;
}

/// Slurm's state of each task, by job id and then by task. A task is an index such as "3", a range
/// of tasks that never started, or empty for a job that is not an array.
using TaskStates = std::map<std::string, std::map<std::string, std::string>>;

std::string text_of(GBytes* bytes) {
  gsize size = 0;
  const auto* data = static_cast<const char*>(g_bytes_get_data(bytes, &size));
  return {data, size};
}

/// Runs a program without a shell, and returns its standard output. Its standard error becomes the
/// error if it fails, and a warning otherwise.
std::string run_program(const std::vector<std::string>& command, const std::string& input,
                        const Warn& warn) {
  std::vector<const char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), &std::string::c_str);
  const auto pipes = static_cast<GSubprocessFlags>(  // NOLINT(*EnumCastOutOfRange): they are flags.
      G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
      G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GSubprocess) process = g_subprocess_newv(argv.data(), pipes, &error);
  if (process == nullptr) {
    fail(ErrorKind::file, "cannot run {}; is this one of a Slurm cluster's machines? {}",
         command.front(), error->message);
  }
  g_autoptr(GBytes) given = g_bytes_new_static(input.data(), input.size());
  g_autoptr(GBytes) output = nullptr;
  g_autoptr(GBytes) error_output = nullptr;
  if (g_subprocess_communicate(process, given, nullptr, &output, &error_output, &error) == FALSE) {
    fail(ErrorKind::file, "{} failed: {}", command.front(), error->message);
  }
  std::string message = text_of(error_output);
  std::ranges::replace(message, '\n', ' ');
  if (g_subprocess_get_successful(process) == FALSE) {
    fail(ErrorKind::file, "{} failed: {}", command.front(), trimmed(message));
  }
  if (!message.empty()) {
    warn(std::string(trimmed(message)));
  }
  return text_of(output);
}

/// Adds the jobs' cluster and their ids to a Slurm command.
std::vector<std::string> with_job_ids(const std::vector<SubmittedJob>& jobs,
                                      std::vector<std::string> command) {
  if (!jobs.front().cluster.empty()) {
    command.insert(command.begin() + 1, "--clusters=" + jobs.front().cluster);
  }
  std::vector<std::string> ids(jobs.size());
  std::ranges::transform(jobs, ids.begin(), &SubmittedJob::id);
  command.push_back(fmt::to_string(fmt::join(ids, ",")));
  return command;
}

SubmittedJob submit_script(const Phase& phase, const Script& script,
                           const std::vector<std::string>& command, const Warn& warn) {
  const std::string answer = run_program(command, script.text, warn);
  std::smatch match;
  if (!std::regex_search(answer, match, std::regex(R"((?:^|\n)(\d+)(?:;(\S+))?\s*$)"))) {
    fail(ErrorKind::file, "sbatch gave no job id, but \"{}\"", trimmed(answer));
  }
  return {phase.name, match[1], match[2], script.first_shard};
}

TaskStates query_states(const std::vector<SubmittedJob>& jobs, const Warn& warn) {
  std::istringstream lines(
      run_program(with_job_ids(jobs, {"squeue", "--noheader", "--all", "--states=all", "--array",
                                      "--format=%i %T", "--jobs"}),
                  "", warn));
  TaskStates states;
  for (std::string id, state; lines >> id >> state;) {
    const std::size_t end = std::min(id.find('_'), id.size());
    states[id.substr(0, end)][id.substr(std::min(end + 1, id.size()))] = state;
  }
  return states;
}

/// The shard that a task runs, for a message. `task` is a key of TaskStates.
std::string shard_name(const std::string& task, int first_shard) {
  if (task.find_first_not_of("0123456789") == std::string::npos) {
    return std::to_string(first_shard + (task.empty() ? 0 : std::stoi(task)));
  }
  return first_shard == 0 ? task : fmt::format("{} + {}", first_shard, task);
}

bool is_failure(const std::string& state) {
  constexpr auto failures =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL",
                                       "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::count(failures, state) > 0;
}

/// Polls until the last job has ended, and returns the last state seen of each task. Those must be
/// kept here, because Slurm forgets a job MinJobAge seconds after it ends.
TaskStates poll_until_ended(const std::vector<SubmittedJob>& jobs, const Warn& warn) {
  constexpr double max_delay_s = 20;
  constexpr int max_failures_in_a_row = 30;
  TaskStates seen;
  std::string before;
  int failures = 0;
  for (double delay_s = 0.5;; delay_s = std::min(delay_s * 1.1, max_delay_s)) {
    std::this_thread::sleep_for(std::chrono::duration<double>(delay_s));
    try {
      TaskStates now = query_states(jobs, warn);
      failures = 0;
      const std::string last = now[jobs.back().id][""];
      for (auto& [id, tasks] : now) {
        tasks.merge(seen[id]);
        seen[id] = std::move(tasks);
      }
      // Some failures are followed by a requeue, so one counts only when it is seen twice.
      if (last.empty() || last == "COMPLETED" || (is_failure(last) && last == before)) {
        return seen;
      }
      before = last;
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("Invalid job id") != std::string_view::npos) {
        return seen;
      }
      if (++failures == max_failures_in_a_row) {
        fail(error.kind(), "{}; the jobs may still be running", error.what());
      }
    }
  }
}

}  // namespace

std::vector<Phase> make_phases(const ShardedJob& sharded) {
  std::vector<Phase> phases;
  for (int round = 1; round <= sharded.rounds; ++round) {
    phases.push_back({sharded.rounds == 1 ? "measure" : fmt::format("measure, round {}", round),
                      shard_scripts(sharded, "measure")});
  }
  phases.push_back({"run", shard_scripts(sharded, "run")});
  phases.push_back({"merge", {{script_for(sharded, "merge", std::nullopt)}}, true});
  return phases;
}

// sbatch reads a script's lines without regard to quotes, and refuses some line ends. So control
// characters are written as escapes.
std::string shell_quote(const std::string& text) {
  const auto is_plain = [](char character) {
    return g_ascii_isalnum(character) ||
           std::string_view("-_./=,:+@").find(character) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) {
    return text;
  }
  std::string word = "'";
  for (const char character : text) {
    if (character == '\'') {
      word += R"('\'')";
    } else if (g_ascii_iscntrl(character)) {
      word += fmt::format(R"('$'\x{:02x}'')", static_cast<int>(character));
    } else {
      word += character;
    }
  }
  return word + "'";
}

void check_options(const std::vector<std::string>& options) {
  const std::regex reserved("--(array|wrap|wait|test-only)(=.*)?|-a.*|-W");
  for (const std::string& option : options) {
    if (option.size() < 256 && std::regex_match(option, reserved)) {
      fail(ErrorKind::job, "the sbatch option {} would undo the order of the steps; leave it out",
           option);
    }
  }
}

int max_array_tasks(const std::vector<std::string>& options) {
  constexpr int default_size = 1001;
  std::vector<std::string> command{"scontrol"};
  for (auto option = options.begin(); option != options.end(); ++option) {
    if ((*option == "-M" || *option == "--clusters") && option + 1 != options.end()) {
      command.push_back("--clusters=" + option[1]);
    } else if (option->starts_with("-M") || option->starts_with("--clusters=")) {
      command.push_back(*option);
    }
  }
  command.insert(command.end(), {"show", "config"});
  std::string configuration;
  try {
    configuration = run_program(command, "", [](const std::string&) {});
  } catch (const Error&) {
    return default_size;
  }
  const auto setting = [&](const std::string& name, int fallback) {
    std::smatch match;
    return std::regex_search(configuration, match, std::regex(name + R"( *= *(\d{1,9}))"))
               ? std::stoi(match[1])
               : fallback;
  };
  const int size = setting("MaxArraySize", default_size);
  return std::min(size, setting("max_array_tasks", size));
}

std::vector<std::string> sbatch_command(const Phase& phase, const std::vector<std::string>& options,
                                        const std::string& after) {
  std::vector<std::string> command{"sbatch", "--parsable"};
  command.insert(command.end(), options.begin(), options.end());
  if (!after.empty()) {
    command.push_back(
        fmt::format("--dependency=after{}:{}", phase.always_runs ? "any" : "ok", after));
    command.emplace_back("--kill-on-invalid-dep=yes");
  }
  return command;
}

std::vector<SubmittedJob> submit(const std::vector<Phase>& phases,
                                 const std::vector<std::string>& options, const Warn& warn) {
  std::vector<SubmittedJob> jobs;
  std::string after;
  for (const Phase& phase : phases) {
    try {
      const auto command = sbatch_command(phase, options, std::exchange(after, ""));
      for (const Script& script : phase.scripts) {
        jobs.push_back(submit_script(phase, script, command, warn));
        after += (after.empty() ? "" : ":") + jobs.back().id;
      }
    } catch (const Error&) {
      if (!jobs.empty()) {
        warn(fmt::format("cancelling the steps before {}, and any part of it", phase.name));
        run_program(with_job_ids(jobs, {"scancel"}), "", warn);
      }
      throw;
    }
  }
  return jobs;
}

std::vector<std::string> await(const std::vector<SubmittedJob>& jobs,
                               const std::function<bool()>& has_outputs, const Warn& warn) {
  TaskStates states = poll_until_ended(jobs, warn);
  const SubmittedJob& merge = jobs.back();
  const std::string last_state = states[merge.id][""];
  const bool has_merged = last_state == "COMPLETED";
  // A failure that was seen last may have been followed by a requeue that was not.
  if (!has_merged && last_state != "FAILED" && has_outputs()) {
    return {};
  }
  std::vector<std::string> failures;
  for (const SubmittedJob& job : jobs) {
    for (const auto& [task, state] : states[job.id]) {
      const bool was_requeued = has_merged && (state == "PREEMPTED" || state == "NODE_FAIL");
      if (job.first_shard && is_failure(state) && !was_requeued) {
        failures.push_back(fmt::format("{}: shard {} (job {}{}{}) ended as {}", job.phase,
                                       shard_name(task, *job.first_shard), job.id,
                                       task.empty() ? "" : "_", task, state));
      }
    }
  }
  if (!has_merged) {
    failures.push_back(fmt::format(
        "{} (job {}) {}", merge.phase, merge.id,
        is_failure(last_state) ? "ended as " + last_state
                               : "is no longer known to Slurm, and has not left the outputs"));
  }
  return failures;
}

}  // namespace millrace::slurm
