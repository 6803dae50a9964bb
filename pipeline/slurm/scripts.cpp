#include "slurm/scripts.hpp"

#include <fmt/format.h>
#include <glib.h>

#include <algorithm>
#include <string_view>

namespace millrace::slurm {
namespace {

constexpr std::string_view granted_devices = R"(if [[ ${SLURM_JOB_GPUS-} ]]; then
  device=all
else
  device=cpu
fi
)";

/// No text of a user's enters a directive or a comment.
std::string script_for(const Order& order, std::string_view command,
                       std::optional<int> first_shard) {
  const bool is_array = first_shard && order.most_array_tasks > 0;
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
                          std::min(order.shards - *first_shard, order.most_array_tasks) - 1);
  }
  script += fmt::format(
      "set -eu\n"
      "cd -- {}\n"
      "export POCL_MAX_PTHREAD_COUNT=\"${{POCL_MAX_PTHREAD_COUNT:-$SLURM_CPUS_ON_NODE}}\"\n"
      "{}exec {} {}",
      shell_word(order.folder), order.has_device ? "" : granted_devices, shell_word(order.program),
      command);
  for (const std::string& argument : order.arguments) {
    script += " \\\n  " + shell_word(argument);
  }
  script += order.has_device ? "" : " \\\n  --device=\"$device\"";
  if (first_shard) {
    const std::string shard = is_array ? fmt::format("$((SLURM_ARRAY_TASK_ID + {}))", *first_shard)
                                       : std::to_string(*first_shard);
    script += fmt::format(" \\\n  --shard=\"{}/{}\"", shard, order.shards);
  }
  return script + " --resume\n";
}

/// MaxArraySize bounds a task's index too, so every array counts from 0.
std::vector<Script> scripts_of_shards(const Order& order, std::string_view command) {
  std::vector<Script> scripts;
  for (int first = 0; first < order.shards; first += std::max(order.most_array_tasks, 1)) {
    scripts.push_back({script_for(order, command, first), first});
  }
  return scripts;
}

}  // namespace

std::vector<Step> steps_for(const Order& order) {
  std::vector<Step> steps;
  for (int round = 1; round <= order.rounds; ++round) {
    steps.push_back({order.rounds == 1 ? "measure" : fmt::format("measure, round {}", round),
                     scripts_of_shards(order, "measure")});
  }
  steps.push_back({"run", scripts_of_shards(order, "run")});
  steps.push_back({"merge", {{script_for(order, "merge", std::nullopt)}}, true});
  return steps;
}

// sbatch reads a script's lines without regard to quotes, and refuses some line ends. So control
// characters are spelt out.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return g_ascii_isalnum(letter) ||
           std::string_view("-_./=,:+@").find(letter) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) {
    return text;
  }
  std::string word = "'";
  for (const char letter : text) {
    if (letter == '\'') {
      word += R"('\'')";
    } else if (g_ascii_iscntrl(letter)) {
      word += fmt::format(R"('$'\x{:02x}'')", static_cast<int>(letter));
    } else {
      word += letter;
    }
  }
  return word + "'";
}

}  // namespace millrace::slurm
