#include "io/temporary_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

namespace millrace::io {
namespace {

std::filesystem::path random_hidden_path(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / fmt::format(".millrace-{:08x}{:08x}.tmp", random(), random());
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
  if (descriptor < 0) {
    hidden_path_ = random_hidden_path(folder_);
    descriptor = open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, before_umask);
  }
  File file(descriptor, std::move(name));
  if (descriptor < 0) {
    file.fail_to("create");
  }
  return file;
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

}  // namespace millrace::io
