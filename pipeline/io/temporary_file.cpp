#include "io/temporary_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string_view>
#include <system_error>
#include <utility>

namespace millrace::io {
namespace {

constexpr std::string_view hidden_start = ".millrace-";
constexpr std::string_view hidden_end = ".tmp";

std::filesystem::path random_hidden_path(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}{}", hidden_start, random(), random(), hidden_end);
}

/// Where there are no locks this does nothing, and remove_leftovers() gets none either.
void lock_temporary(int descriptor) {
  TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX));
}

}  // namespace

TemporaryFile::TemporaryFile(std::filesystem::path folder, std::string name, Naming naming)
    : folder_(std::move(folder)), file_(create(std::move(name), naming)) {}

File TemporaryFile::create(std::string name, Naming naming) {
  constexpr mode_t before_umask = 0666;
  int descriptor = -1;
  if (naming == Naming::none) {
    descriptor = open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, before_umask);
  }
  if (descriptor >= 0) {
    lock_temporary(descriptor);
    return {descriptor, std::move(name)};
  }
  while (true) {
    hidden_path_ = random_hidden_path(folder_);
    descriptor = open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, before_umask);
    File file(descriptor, name);
    if (descriptor < 0) {
      file.fail_to("create");
    }
    lock_temporary(descriptor);
    // Until it was locked, another run could take it for a leftover.
    if (access(hidden_path_.c_str(), F_OK) == 0 || errno != ENOENT) {
      return file;
    }
  }
}

void TemporaryFile::rename(const std::filesystem::path& path) {
  if (hidden_path_.empty()) {
    // A link cannot replace a file, so it goes by way of a hidden name.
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
    if (name.starts_with(hidden_start) && name.ends_with(hidden_end)) {
      const char* path = entry->path().c_str();
      const File file(open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), name);
      if (flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0) {
        unlink(path);
      }
    }
  }
}

}  // namespace millrace::io
