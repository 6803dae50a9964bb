#include "slurm_command.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "api/json.hpp"
#include "batch/items.hpp"
#include "batch/records.hpp"
#include "batch/targets.hpp"
#include "console.hpp"
#include "core/error.hpp"
#include "slurm/cluster.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

/// Every task reads the file for itself.
void check_lasting(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file) || lies_in(file, "/dev/stdin") ||
      lies_in(file, "/dev/fd")) {
    fail(ErrorKind::job, "{}: the tasks could not read it again; save it to a file", file.string());
  }
}

/// It needs no device, which a login node may lack.
slurm::Order order_for(const JobArguments& arguments, const job::Batch& batch,
                       const SlurmOptions& options) {
  std::ranges::for_each(batch.list_files(), check_lasting);
  if (arguments.file) {
    check_lasting(*arguments.file);
  }
  slurm::Order order{
      .program = std::filesystem::read_symlink("/proc/self/exe"),
      .folder = std::filesystem::current_path(),
      .arguments = words_of(arguments),
      .has_device = batch.resources().device.kind != job::DeviceChoice::Kind::automatic,
      .shards = options.shards,
      .most_array_tasks = slurm::most_array_tasks(options.sbatch)};
  if (batch::is_divided_by_regions(batch)) {
    const job::Job job = batch.job(0);
    plan::BoundJob bound(job);
    order.rounds = batch::rounds_to_measure(bound);
  } else if (batch.size() < static_cast<std::size_t>(options.shards)) {
    order.shards = static_cast<int>(batch.size());
    show_warning(fmt::format("there is work for only {} of the shards{}", order.shards,
                             order.shards == 1 ? ", since only a TIFF can be made in parts" : ""));
  }
  return order;
}

/// Each script follows a comment with the command that would take it.
void print_steps(const std::vector<slurm::Step>& steps, const std::vector<std::string>& options) {
  constexpr std::string_view placeholder = "JOB_BEFORE";
  for (const slurm::Step& step : steps) {
    std::string line;
    const std::string after(&step == &steps.front() ? "" : placeholder);
    for (const std::string& word : slurm::sbatch_command(step, options, after)) {
      line += (line.empty() ? "" : " ") + slurm::shell_word(word);
    }
    for (const slurm::Script& script : step.scripts) {
      fmt::print("# {}: {}\n{}\n", step.name, line, script.text);
    }
  }
}

}  // namespace

int slurm_command(const JobArguments& arguments, const SlurmOptions& options, bool wait,
                  bool json) {
  slurm::check_options(options.sbatch);
  static const graph::Registry registry = stages::builtin_stages();
  const job::Batch batch = batch::find_batch(make_request(arguments), registry);
  const std::vector<slurm::Step> steps = slurm::steps_for(order_for(arguments, batch, options));
  if (options.dry_run) {
    print_steps(steps, options.sbatch);
    return 0;
  }
  const auto start = std::filesystem::file_time_type::clock::now();
  const std::vector<slurm::Queued> jobs = slurm::submit(steps, options.sbatch, show_warning);
  Json record;
  for (const slurm::Queued& job : jobs) {
    record["jobs"].push_back({{"step", job.step}, {"id", job.id}});
    fmt::print("{}", json ? "" : fmt::format("{} {}\n", job.id, job.step));
  }
  std::fflush(stdout);
  std::vector<std::string> failures;
  if (wait) {
    record["failures"] = failures =
        slurm::await(jobs, [&] { return batch::has_current_outputs(batch, start); }, show_warning);
  }
  fmt::print("{}", json ? json_text(record) : "");
  for (const std::string& failure : failures) {
    say(fmt::format("millrace: failed: {}\n", failure));
  }
  return failures.empty()
             ? 0
             : show_failure({ErrorKind::file,
                             "not every step has succeeded; their logs say why, and the same "
                             "command does only what is left"});
}

}  // namespace millrace::cli
