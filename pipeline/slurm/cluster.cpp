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

Queued submit_step(const Step& step, const std::vector<std::string>& command, const Warn& warn) {
  const std::string answer = call(command, step.script, warn);
  std::smatch match;
  if (!std::regex_search(answer, match, std::regex(R"((?:^|\n)(\d+)(?:;(\S+))?\s*$)"))) {
    fail(ErrorKind::file, "sbatch gave no job id, but \"{}\"", trimmed(answer));
  }
  return {step.name, match[1], match[2]};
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

bool is_failure(const std::string& state) {
  constexpr auto failures =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL",
                                       "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::count(failures, state) > 0;
}

/// Slurm forgets a job some minutes after its end, so the last state of each is kept.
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
  for (const Step& step : steps) {
    try {
      jobs.push_back(submit_step(
          step, sbatch_command(step, options, jobs.empty() ? "" : jobs.back().id), warn));
    } catch (const Error&) {
      if (!jobs.empty()) {
        warn(fmt::format("cancelling the steps before {}", step.name));
        call(about(jobs, {"scancel"}), "", warn);
      }
      throw;
    }
  }
  return jobs;
}

std::vector<std::string> await(const std::vector<Queued>& jobs, const Warn& warn) {
  States states = watch(jobs, warn);
  std::vector<std::string> failures;
  for (const Queued& job : jobs) {
    for (const auto& [task, state] : states[job.id]) {
      if (task.empty() && state != "COMPLETED") {
        failures.push_back(
            fmt::format("{} (job {}) {}", job.step, job.id,
                        state.empty() ? "is unknown to Slurm" : "ended as " + state));
      } else if (is_failure(state)) {
        failures.push_back(fmt::format("{}: shard {} (job {}_{}) ended as {}", job.step, task,
                                       job.id, task, state));
      }
    }
  }
  return failures;
}

}  // namespace millrace::slurm
