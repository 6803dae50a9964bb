#include "run/shards/parts_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "job/batch.hpp"
#include "run/corrections.hpp"
#include "storage/output_record.hpp"

namespace millrace::run {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_line = "millrace part 1\n";

std::map<fs::path, job::ShardFile> shard_files_in(const fs::path& folder) {
  std::map<fs::path, job::ShardFile> files;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem); entry != end(entry);
       entry.increment(problem)) {
    if (const std::optional<job::ShardFile> file = job::as_shard_file(entry->path())) {
      files[entry->path()] = *file;
    }
  }
  return files;
}

/// "missing: a, b; from another job: c"
std::string faults_text(const std::map<std::string, std::vector<std::string>>& names_by_fault) {
  constexpr std::ptrdiff_t most_names = 64;
  std::vector<std::string> clauses;
  for (const auto& [fault, names] : names_by_fault) {
    const std::ptrdiff_t shown = std::min(std::ssize(names), most_names);
    clauses.push_back(fmt::format(
        "{}: {}{}", fault, fmt::join(names.begin(), names.begin() + shown, ", "),
        shown < std::ssize(names) ? fmt::format(" and {} more", names.size() - shown) : ""));
  }
  return fmt::to_string(fmt::join(clauses, "; "));
}

}  // namespace

fs::path parts_folder_of(const job::Job& job) {
  constexpr std::size_t longest_name = 240;
  const fs::path output =
      job.outputs.at(0).path_of(job.inputs.empty() ? 0 : job.inputs.front().page.value_or(0));
  const std::string name = output.filename();
  return output.parent_path() /
         ((name.size() > longest_name ? storage::portable_digest(name) : name) + ".parts");
}

PartsFolder::PartsFolder(const job::Job& job, InputFiles& inputs, std::string inputs_digest)
    : job_(job),
      inputs_(inputs),
      path_(parts_folder_of(job)),
      recipe_(job.portion.recipe),
      inputs_digest_(std::move(inputs_digest)) {
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    recipe_ += job::role_of(job.outputs, index, 0) + '\n';
  }
}

const std::string& PartsFolder::job_digest(const std::string& name) const {
  const job::ShardFile file = job::as_shard_file(path_ / name).value();
  const int shards = file.stem.starts_with("counts") ? 0 : file.count;
  const auto [entry, is_new] = job_digests_.try_emplace(shards);
  if (is_new) {
    entry->second = storage::portable_digest(recipe_ + corrections_of(job_, inputs_, shards));
  }
  return entry->second;
}

std::string PartsFolder::name_of(const std::string& stem, Shard shard) {
  return fmt::format("{}-{}-of-{}", stem, shard.index, shard.count);
}

std::string PartsFolder::heading_of(const std::string& name) const {
  return fmt::format("{}job {}\ninput {}\nname {}\n", format_line, job_digest(name), inputs_digest_,
                     name);
}

std::string PartsFolder::fault_of(const std::string& name) const {
  if (std::error_code problem; !fs::exists(path_ / name, problem) && !problem) {
    return "missing";
  }
  const std::string heading = heading_of(name);
  const std::string found =
      storage::File::open_for_reading(path_ / name).peek(0, std::ssize(heading));
  if (found == heading) {
    return "";
  }
  if (found.size() < heading.size() || !found.starts_with(format_line)) {
    return "damaged, or from a later release";
  }
  if (const std::string uncorrected = storage::portable_digest(recipe_);
      uncorrected != job_digest(name) && found.find(uncorrected) != std::string::npos) {
    return "from an earlier release, which gave this job other pixels";
  }
  const auto line = std::count(heading.begin(), std::ranges::mismatch(heading, found).in1, '\n');
  return fmt::format("from another {}", std::array{"job", "input", "shard"}.at(line - 1));
}

PartsFolder::Found PartsFolder::find(const std::string& stem, int likely_count) const {
  std::set<int> counts;
  for (const auto& [path, file] : shard_files_in(path_)) {
    if (file.stem == stem) {
      counts.insert(file.count);
    }
  }
  if (counts.empty() && likely_count > 0) {
    counts.insert(likely_count);
  }
  Found found{.lack = "there are none"};
  int most_good = -1;
  for (const int count : counts) {
    std::map<std::string, std::vector<std::string>> names_by_fault;
    for (int index = 0; index < count; ++index) {
      const std::string name = name_of(stem, {index, count});
      names_by_fault[fault_of(name)].push_back(name);
    }
    const std::vector<std::string> good = std::move(names_by_fault[""]);
    names_by_fault.erase("");
    if (names_by_fault.empty()) {
      found.lack.clear();
      for (const std::string& name : good) {
        found.files.emplace_back(storage::File::open_for_reading(path_ / name));
      }
      break;
    }
    if (std::ssize(good) > most_good) {
      most_good = static_cast<int>(good.size());
      found.lack = faults_text(names_by_fault);
    }
  }
  return found;
}

bool PartsFolder::has_sound(const std::string& name) const {
  try {
    if (!fault_of(name).empty()) {
      return false;
    }
    const formats::PartFile part(storage::File::open_for_reading(path_ / name));
    return std::ranges::all_of(part.entries(),
                               [&](const formats::Entry& entry) { return part.holds(entry); });
  } catch (const Error&) {
    return false;
  }
}

void remove_shard_files(const job::Job& job, const std::optional<std::string>& stem) {
  const fs::path folder = parts_folder_of(job);
  std::vector<fs::path> paths;
  for (const auto& [path, file] : shard_files_in(folder)) {
    if (file.stem == stem.value_or(file.stem)) {
      paths.push_back(path);
    }
  }
  if (!paths.empty()) {
    // Freeing a large file takes a third as long as copying it.
    tbb::parallel_for_each(paths, [](const fs::path& path) { unlink(path.c_str()); });
    rmdir(folder.c_str());
  }
}

}  // namespace millrace::run
