#include "storage/temporary.hpp"

#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

namespace millrace::storage {
namespace {

constexpr std::string_view hidden_start = ".millrace-";
constexpr std::string_view hidden_end = ".tmp";

/// Names the set of processes whose ids this one can look up: a boot of a machine, and a container.
std::string process_table_name() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code unknown;
  const std::string table =
      fmt::format("{} {} {}", g_get_host_name(), boot,
                  std::filesystem::read_symlink("/proc/self/ns/pid", unknown).native());
  return fmt::format("{:016x}", std::hash<std::string>()(table));
}

/// Whether the process that a temporary file's name gives may still be writing it.
bool may_be_in_use(const std::filesystem::path& path) {
  constexpr std::chrono::days longest_pause{7};
  std::istringstream fields(path.filename().native().substr(hidden_start.size()));
  std::string table;
  pid_t process = 0;
  if (!(std::getline(fields, table, '-') >> process)) {
    return false;
  }
  if (table == process_table_name() && kill(process, 0) != 0 && errno == ESRCH) {
    return false;
  }
  std::error_code gone;
  return std::filesystem::last_write_time(path, gone) >
         std::filesystem::file_time_type::clock::now() - longest_pause;
}

/// Locks a file against remove_leftovers(). On a file system without locks this fails harmlessly,
/// since remove_leftovers() removes only files that it can lock itself.
void lock_temporary(int descriptor) {
  TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX));
}

}  // namespace

std::filesystem::path random_hidden_path(const std::filesystem::path& folder) {
  static const std::string table = process_table_name();
  std::random_device random;
  return folder / fmt::format("{}{}-{}-{:08x}{:08x}{}", hidden_start, table, getpid(), random(),
                              random(), hidden_end);
}

bool is_hidden_name(const std::string& name) {
  return name.starts_with(hidden_start) && name.ends_with(hidden_end);
}

TemporaryFile::TemporaryFile(std::filesystem::path folder, std::string name, Naming naming,
                             mode_t mode)
    : folder_(std::move(folder)), file_(create(std::move(name), naming, mode)) {}

File TemporaryFile::create(std::string name, Naming naming, mode_t mode) {
  int descriptor = -1;
  if (naming == Naming::none) {
    descriptor = open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  }
  if (descriptor < 0) {
    hidden_path_ = random_hidden_path(folder_);
    descriptor = open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  }
  File file(descriptor, std::move(name));
  if (descriptor < 0) {
    file.fail_to("create");
  }
  lock_temporary(descriptor);
  return file;
}

void TemporaryFile::rename(const std::filesystem::path& path) {
  if (hidden_path_.empty()) {
    // linkat() cannot replace a file, so the file first gets a hidden name and is then renamed.
    const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
    std::filesystem::path hidden = random_hidden_path(folder_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, hidden.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      file_.fail_to("create");
    }
    hidden_path_ = std::move(hidden);
  }
  if (std::rename(hidden_path_.c_str(), path.c_str()) != 0) {
    file_.fail_to("create");
  }
  hidden_path_.clear();
}

void TemporaryFile::drop_name() {
  if (!hidden_path_.empty()) {
    unlink(hidden_path_.c_str());
    hidden_path_.clear();
  }
}

void remove_leftovers(const std::filesystem::path& folder) {
  std::error_code problem;
  for (std::filesystem::directory_iterator entry(folder, problem); entry != end(entry);
       entry.increment(problem)) {
    const std::string name = entry->path().filename();
    if (is_hidden_name(name) && !may_be_in_use(entry->path())) {
      const char* path = entry->path().c_str();
      const File file(open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), name);
      if (flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0) {
        std::error_code not_ours;
        remove_all(entry->path(), not_ours);
      }
    }
  }
}

std::filesystem::path made_if_missing(std::filesystem::path folder) {
  std::error_code reported_later;
  create_directories(folder, reported_later);
  return folder;
}

}  // namespace millrace::storage
