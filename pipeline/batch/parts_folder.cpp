#include "batch/parts_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "batch/records.hpp"
#include "job/batch.hpp"
#include "storage/output_folder.hpp"
#include "storage/output_record.hpp"

namespace millrace::batch {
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

/// Lists the problems, as in "missing: a, b; from another job: c"
std::string problems_text(const std::map<std::string, std::vector<std::string>>& names_by_problem) {
  constexpr std::ptrdiff_t most_names = 64;
  std::vector<std::string> clauses;
  for (const auto& [problem, names] : names_by_problem) {
    const std::ptrdiff_t shown = std::min(std::ssize(names), most_names);
    clauses.push_back(fmt::format(
        "{}: {}{}", problem, fmt::join(names.begin(), names.begin() + shown, ", "),
        shown < std::ssize(names) ? fmt::format(" and {} more", names.size() - shown) : ""));
  }
  return fmt::to_string(fmt::join(clauses, "; "));
}

std::filesystem::path unfinished_path(const std::filesystem::path& finished, int other_writers) {
  return fmt::format("{}.unfinished{}", finished.native(),
                     other_writers > 0 ? std::to_string(other_writers) : "");
}

bool still_has_name(const storage::File& file, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.descriptor(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

constexpr mode_t private_draft_mode = 0600;

/// The access rights that the older outputs share, or a private file's if theirs differ. Returns
/// nothing if there are no older outputs.
std::optional<storage::FileAccess> common_access(
    const std::vector<std::filesystem::path>& outputs) {
  std::optional<storage::FileAccess> common;
  for (const std::filesystem::path& output : outputs) {
    const std::optional<storage::FileAccess> access = storage::FileAccess::of(output);
    if (common && access && access != common) {
      return storage::FileAccess{geteuid(), getegid(), private_draft_mode};
    }
    common = access ? access : common;
  }
  return common;
}

}  // namespace

fs::path parts_folder_of(const job::Job& job) {
  constexpr std::size_t longest_name = 240;
  const fs::path output = job.outputs.at(0).path_of(job.numbers_of(PlaneNumbering(), 0));
  const std::string name = output.filename();
  if (is_url(output.native())) {
    return storage::portable_digest(output).substr(0, 16) + ".parts";
  }
  return output.parent_path() /
         ((name.size() > longest_name ? storage::portable_digest(name) : name) + ".parts");
}

PartsFolder::PartsFolder(plan::BoundJob& bound, std::string inputs_digest)
    : bound_(bound),
      path_(parts_folder_of(bound.job())),
      recipe_(bound.job().portion.recipe),
      inputs_digest_(std::move(inputs_digest)) {
  const job::Job& job = bound.job();
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    recipe_ += job::role_of(job.outputs, index, {}) + '\n';
  }
}

const std::string& PartsFolder::job_digest(const std::string& name) const {
  const job::ShardFile file = job::as_shard_file(path_ / name).value();
  const int shards = file.stem.starts_with("counts") ? 0 : file.count;
  const auto [entry, is_new] = job_digests_.try_emplace(shards);
  if (is_new) {
    entry->second = storage::portable_digest(recipe_ + corrections_of(bound_, shards));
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

std::string PartsFolder::store_draft(const std::string& stem, int shards) const {
  return fmt::format("{}/{}", stem == resume_stem ? storage::resume_drafts : storage::shards_drafts,
                     storage::portable_digest(heading_of(name_of(stem, {0, shards}))));
}

std::string PartsFolder::problem_of(const std::string& name) const {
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
  Found found{.problems = "there are none"};
  int most_good = -1;
  for (const int count : counts) {
    std::map<std::string, std::vector<std::string>> names_by_problem;
    for (int index = 0; index < count; ++index) {
      const std::string name = name_of(stem, {index, count});
      names_by_problem[problem_of(name)].push_back(name);
    }
    const std::vector<std::string> good = std::move(names_by_problem[""]);
    names_by_problem.erase("");
    if (names_by_problem.empty()) {
      found.problems.clear();
      for (const std::string& name : good) {
        found.files.push_back(
            std::make_unique<formats::PartFile>(storage::File::open_for_reading(path_ / name)));
      }
      break;
    }
    if (std::ssize(good) > most_good) {
      most_good = static_cast<int>(good.size());
      found.problems = problems_text(names_by_problem);
    }
  }
  return found;
}

bool PartsFolder::has_intact(const std::string& name) const {
  try {
    if (!problem_of(name).empty()) {
      return false;
    }
    const formats::PartFile part(storage::File::open_for_reading(path_ / name));
    return std::ranges::all_of(part.entries(),
                               [&](const formats::Entry& entry) { return part.holds(entry); });
  } catch (const Error&) {
    return false;
  }
}

void PartsFolder::reopen(const std::string& name) const {
  std::error_code computed_again;
  fs::rename(path_ / name, unfinished_path(path_ / name, 0), computed_again);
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
    if (std::error_code left_to_the_user; !stem) {
      fs::remove_all(folder / storage::shards_drafts, left_to_the_user);
    }
    rmdir(folder.c_str());
  }
}

void remove_kept_blocks(const job::Job& job) {
  // A server keeps no blocks, and the folder of parts might be a link that leaves its root.
  if (!job.outputs.empty() && !job.outputs.front().sandbox) {
    remove_shard_files(job, resume_stem);
  }
}

PartDraft::PartDraft(const PartsFolder& folder, const std::string& name, bool is_kept,
                     const std::vector<std::filesystem::path>& outputs)
    : finished_(folder.path() / name),
      is_kept_(is_kept),
      file_(open_locked(common_access(outputs)), folder.heading_of(name)) {}

storage::File PartDraft::open_locked(const std::optional<storage::FileAccess>& access) {
  constexpr int most_tries = 100;
  const mode_t before_umask = access ? private_draft_mode : 0666;
  for (int tries = 1;; ++tries) {
    unfinished_ = unfinished_path(finished_, other_writers_);
    std::error_code problem;
    std::filesystem::create_directories(finished_.parent_path(), problem);
    storage::File file(
        open(unfinished_.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, before_umask),
        unfinished_);
    // Another shard may have removed the empty folder, or published this very file.
    if (file.descriptor() < 0 && (errno != ENOENT || problem || tries >= most_tries)) {
      errno = problem ? problem.value() : errno;
      file.fail_to("create");
    }
    if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      ++other_writers_;
    } else if (still_has_name(file, unfinished_)) {
      if (access) {
        access->apply_to(file);
      }
      if (!is_kept_) {
        file.resize(0);
      }
      return file;
    }
  }
}

PartDraft::~PartDraft() {
  if (!unfinished_.empty() && (!is_kept_ || file_.entries().empty())) {
    unlink(unfinished_.c_str());
    rmdir(unfinished_.parent_path().c_str());
  }
}

void PartDraft::publish(bool sync) {
  file_.finish();
  file_.file().settle(sync);
  if (std::rename(unfinished_.c_str(), finished_.c_str()) != 0) {
    file_.file().fail_to("create");
  }
  unfinished_.clear();
}

}  // namespace millrace::batch
