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
std::string script_for(const Order& order, std::string_view command, bool is_array) {
  std::string script = fmt::format(
      "#!/usr/bin/env bash\n"
      "#SBATCH --job-name=millrace-{}\n"
      "#SBATCH --nodes=1\n"
      "#SBATCH --ntasks=1\n"
      "#SBATCH --requeue\n"
      "#SBATCH --open-mode=append\n",
      command);
  script += is_array ? fmt::format("#SBATCH --array=0-{}\n", order.shards - 1) : "";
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
  if (is_array) {
    script += fmt::format(" \\\n  --shard=\"$SLURM_ARRAY_TASK_ID/{}\"", order.shards);
  }
  return script + " --resume\n";
}

}  // namespace

std::vector<Step> steps_for(const Order& order) {
  std::vector<Step> steps;
  for (int round = 1; round <= order.rounds; ++round) {
    steps.push_back({order.rounds == 1 ? "measure" : fmt::format("measure, round {}", round),
                     script_for(order, "measure", true)});
  }
  steps.push_back({"run", script_for(order, "run", true)});
  steps.push_back({"merge", script_for(order, "merge", false), true});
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
