#include "run/shards/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace millrace::run {
namespace {

std::filesystem::path unfinished_path(const std::filesystem::path& finished, int rivals) {
  return fmt::format("{}.unfinished{}", finished.native(),
                     rivals > 0 ? std::to_string(rivals) : "");
}

bool still_has_name(const storage::File& file, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.descriptor(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

constexpr mode_t private_draft_mode = 0600;

/// That of the older outputs, or a private file's where they differ. Empty if there are none.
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

Draft::Draft(const PartsFolder& folder, const std::string& name, bool is_kept,
             const std::vector<std::filesystem::path>& outputs)
    : finished_(folder.path() / name),
      is_kept_(is_kept),
      file_(open_locked(common_access(outputs)), folder.heading_of(name)) {}

storage::File Draft::open_locked(const std::optional<storage::FileAccess>& access) {
  constexpr int most_tries = 100;
  const mode_t before_umask = access ? private_draft_mode : 0666;
  for (int tries = 1, rivals = 0;; ++tries) {
    unfinished_ = unfinished_path(finished_, rivals);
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
      ++rivals;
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

Draft::~Draft() {
  if (!unfinished_.empty() && (!is_kept_ || file_.entries().empty())) {
    unlink(unfinished_.c_str());
    rmdir(unfinished_.parent_path().c_str());
  }
}

void Draft::publish(bool sync) {
  file_.finish();
  file_.file().settle(sync);
  if (std::rename(unfinished_.c_str(), finished_.c_str()) != 0) {
    file_.file().fail_to("create");
  }
  unfinished_.clear();
}

}  // namespace millrace::run
