#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "api/json.hpp"
#include "batch/items.hpp"
#include "batch/records.hpp"
#include "batch/targets.hpp"
#include "commands.hpp"
#include "core/error.hpp"
#include "process.hpp"
#include "slurm/slurm.hpp"
#include "stages/builtin.hpp"

namespace millrace::cli {
namespace {

/// Refuses a job file or list that is a pipe, because every task reads it again.
void check_rereadable(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file) || lies_in(file, "/dev/stdin") ||
      lies_in(file, "/dev/fd")) {
    fail(ErrorKind::job, "{}: the tasks could not read it again; save it to a file", file.string());
  }
}

/// Opens no device, since a login node may have none.
slurm::ShardedJob describe_sharded_job(const JobArguments& arguments, const job::Batch& batch,
                                       const SlurmOptions& options) {
  std::ranges::for_each(batch.list_files(), check_rereadable);
  if (arguments.file) {
    check_rereadable(*arguments.file);
  }
  slurm::ShardedJob sharded{
      .program = std::filesystem::read_symlink("/proc/self/exe"),
      .folder = std::filesystem::current_path(),
      .arguments = to_command_line(arguments),
      .has_device = batch.resources().device.kind != job::DeviceChoice::Kind::automatic,
      .shards = options.shards,
      .max_array_tasks = slurm::max_array_tasks(options.sbatch)};
  if (batch::is_divided_by_regions(batch)) {
    const job::Job job = batch.job(0);
    plan::BoundJob bound(job);
    sharded.rounds = batch::rounds_to_measure(bound);
  } else if (batch.size() < static_cast<std::size_t>(options.shards)) {
    sharded.shards = static_cast<int>(batch.size());
    show_warning(
        fmt::format("there is work for only {} of the shards{}", sharded.shards,
                    sharded.shards == 1 ? ", since an output cannot be made in parts" : ""));
  }
  return sharded;
}

/// Prints each script for --dry-run, after a comment with the command that would submit it.
void print_phases(const std::vector<slurm::Phase>& phases,
                  const std::vector<std::string>& options) {
  constexpr std::string_view placeholder = "JOB_BEFORE";
  for (const slurm::Phase& phase : phases) {
    std::string line;
    const std::string after(&phase == &phases.front() ? "" : placeholder);
    for (const std::string& word : slurm::sbatch_command(phase, options, after)) {
      line += (line.empty() ? "" : " ") + slurm::shell_quote(word);
    }
    for (const slurm::Script& script : phase.scripts) {
      fmt::print("# {}: {}\n{}\n", phase.name, line, script.text);
    }
  }
}

}  // namespace

int slurm_command(const JobArguments& arguments, const SlurmOptions& options, bool wait,
                  bool json) {
  slurm::check_options(options.sbatch);
  static const graph::Registry registry = stages::builtin_stages();
  const job::Batch batch = batch::find_batch(make_request(arguments), registry);
  const std::vector<slurm::Phase> phases =
      slurm::make_phases(describe_sharded_job(arguments, batch, options));
  if (options.dry_run) {
    print_phases(phases, options.sbatch);
    return 0;
  }
  const auto start = std::filesystem::file_time_type::clock::now();
  const std::vector<slurm::SubmittedJob> jobs = slurm::submit(phases, options.sbatch, show_warning);
  Json record;
  for (const slurm::SubmittedJob& job : jobs) {
    record["jobs"].push_back({{"step", job.phase}, {"id", job.id}});
    fmt::print("{}", json ? "" : fmt::format("{} {}\n", job.id, job.phase));
  }
  std::fflush(stdout);
  std::vector<std::string> failures;
  if (wait) {
    record["failures"] = failures =
        slurm::await(jobs, [&] { return batch::has_current_outputs(batch, start); }, show_warning);
  }
  fmt::print("{}", json ? json_text(record) : "");
  for (const std::string& failure : failures) {
    print_to_stderr(fmt::format("millrace: failed: {}\n", failure));
  }
  return failures.empty()
             ? 0
             : show_failure({ErrorKind::file,
                             "not every step has succeeded; their logs say why, and the same "
                             "command does only what is left"});
}

}  // namespace millrace::cli
