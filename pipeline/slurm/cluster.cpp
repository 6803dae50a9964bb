#include "slurm/cluster.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gio/gio.h>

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

/// By job, and then by task: "3", or a range of those that never started. Empty for no array.
using States = std::map<std::string, std::map<std::string, std::string>>;

std::string text_of(GBytes* bytes) {
  gsize size = 0;
  const auto* data = static_cast<const char*>(g_bytes_get_data(bytes, &size));
  return {data, size};
}

/// Returns standard output. No shell is involved.
std::string call(const std::vector<std::string>& command, const std::string& input,
                 const Warn& warn) {
  std::vector<const char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), &std::string::c_str);
  const auto pipes = static_cast<GSubprocessFlags>(  // NOLINT(*EnumCastOutOfRange): they are flags.
      G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
      G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GSubprocess) process = g_subprocess_newv(words.data(), pipes, &error);
  if (process == nullptr) {
    fail(ErrorKind::file, "cannot run {}; is this one of a Slurm cluster's machines? {}",
         command.front(), error->message);
  }
  g_autoptr(GBytes) given = g_bytes_new_static(input.data(), input.size());
  g_autoptr(GBytes) output = nullptr;
  g_autoptr(GBytes) complaint = nullptr;
  if (g_subprocess_communicate(process, given, nullptr, &output, &complaint, &error) == FALSE) {
    fail(ErrorKind::file, "{} failed: {}", command.front(), error->message);
  }
  std::string said = text_of(complaint);
  std::ranges::replace(said, '\n', ' ');
  if (g_subprocess_get_successful(process) == FALSE) {
    fail(ErrorKind::file, "{} failed: {}", command.front(), trimmed(said));
  }
  if (!said.empty()) {
    warn(std::string(trimmed(said)));
  }
  return text_of(output);
}

/// The command, for the jobs' cluster, and then their ids.
std::vector<std::string> about(const std::vector<Queued>& jobs, std::vector<std::string> command) {
  if (!jobs.front().cluster.empty()) {
    command.insert(command.begin() + 1, "--clusters=" + jobs.front().cluster);
  }
  std::vector<std::string> ids(jobs.size());
  std::ranges::transform(jobs, ids.begin(), &Queued::id);
  command.push_back(fmt::to_string(fmt::join(ids, ",")));
  return command;
}

Queued submit_script(const Step& step, const Script& script,
                     const std::vector<std::string>& command, const Warn& warn) {
  const std::string answer = call(command, script.text, warn);
  std::smatch match;
  if (!std::regex_search(answer, match, std::regex(R"((?:^|\n)(\d+)(?:;(\S+))?\s*$)"))) {
    fail(ErrorKind::file, "sbatch gave no job id, but \"{}\"", trimmed(answer));
  }
  return {step.name, match[1], match[2], script.first_shard};
}

States ask_queue(const std::vector<Queued>& jobs, const Warn& warn) {
  std::istringstream lines(call(about(jobs, {"squeue", "--noheader", "--all", "--states=all",
                                             "--array", "--format=%i %T", "--jobs"}),
                                "", warn));
  States states;
  for (std::string id, state; lines >> id >> state;) {
    const std::size_t end = std::min(id.find('_'), id.size());
    states[id.substr(0, end)][id.substr(std::min(end + 1, id.size()))] = state;
  }
  return states;
}

/// `task` is as in States.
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

/// Slurm forgets a job MinJobAge seconds after its end, so the last state of each is kept.
States watch(const std::vector<Queued>& jobs, const Warn& warn) {
  constexpr double longest_pause_s = 20;
  constexpr int most_failures_in_a_row = 30;
  States seen;
  std::string before;
  int failures = 0;
  for (double pause_s = 0.5;; pause_s = std::min(pause_s * 1.1, longest_pause_s)) {
    std::this_thread::sleep_for(std::chrono::duration<double>(pause_s));
    try {
      States now = ask_queue(jobs, warn);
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
      if (++failures == most_failures_in_a_row) {
        fail(error.kind(), "{}; the jobs may still be running", error.what());
      }
    }
  }
}

}  // namespace

void check_options(const std::vector<std::string>& options) {
  const std::regex ours("--(array|wrap|wait|test-only)(=.*)?|-a.*|-W");
  for (const std::string& option : options) {
    if (option.size() < 256 && std::regex_match(option, ours)) {
      fail(ErrorKind::job, "the sbatch option {} would undo the order of the steps; leave it out",
           option);
    }
  }
}

int most_array_tasks(const std::vector<std::string>& options) {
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
    configuration = call(command, "", [](const std::string&) {});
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

std::vector<std::string> sbatch_command(const Step& step, const std::vector<std::string>& options,
                                        const std::string& after) {
  std::vector<std::string> command{"sbatch", "--parsable"};
  command.insert(command.end(), options.begin(), options.end());
  if (!after.empty()) {
    command.push_back(
        fmt::format("--dependency=after{}:{}", step.always_runs ? "any" : "ok", after));
    command.emplace_back("--kill-on-invalid-dep=yes");
  }
  return command;
}

std::vector<Queued> submit(const std::vector<Step>& steps, const std::vector<std::string>& options,
                           const Warn& warn) {
  std::vector<Queued> jobs;
  std::string after;
  for (const Step& step : steps) {
    try {
      const auto command = sbatch_command(step, options, std::exchange(after, ""));
      for (const Script& script : step.scripts) {
        jobs.push_back(submit_script(step, script, command, warn));
        after += (after.empty() ? "" : ":") + jobs.back().id;
      }
    } catch (const Error&) {
      if (!jobs.empty()) {
        warn(fmt::format("cancelling the steps before {}, and any part of it", step.name));
        call(about(jobs, {"scancel"}), "", warn);
      }
      throw;
    }
  }
  return jobs;
}

std::vector<std::string> await(const std::vector<Queued>& jobs,
                               const std::function<bool()>& has_outputs, const Warn& warn) {
  States states = watch(jobs, warn);
  const Queued& merge = jobs.back();
  const std::string last_state = states[merge.id][""];
  const bool has_merged = last_state == "COMPLETED";
  // A failure that was seen last may have been followed by a requeue that was not.
  if (!has_merged && last_state != "FAILED" && has_outputs()) {
    return {};
  }
  std::vector<std::string> failures;
  for (const Queued& job : jobs) {
    for (const auto& [task, state] : states[job.id]) {
      const bool was_requeued = has_merged && (state == "PREEMPTED" || state == "NODE_FAIL");
      if (job.first_shard && is_failure(state) && !was_requeued) {
        failures.push_back(fmt::format("{}: shard {} (job {}{}{}) ended as {}", job.step,
                                       shard_name(task, *job.first_shard), job.id,
                                       task.empty() ? "" : "_", task, state));
      }
    }
  }
  if (!has_merged) {
    failures.push_back(fmt::format(
        "{} (job {}) {}", merge.step, merge.id,
        is_failure(last_state) ? "ended as " + last_state
                               : "is no longer known to Slurm, and has not left the outputs"));
  }
  return failures;
}

}  // namespace millrace::slurm
