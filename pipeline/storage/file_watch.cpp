#include "storage/file_watch.hpp"

#include <fcntl.h>

#include <algorithm>
#include <system_error>
#include <tuple>

#include "core/text.hpp"

namespace millrace::storage {
namespace {

/// A network file system is asked, not its cache. All zeros if there is no such file.
struct statx fresh_status(int descriptor, const std::filesystem::path& path = {}) {
  struct statx status{};
  statx(descriptor, path.c_str(), AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
  return status;
}

/// A writer may set the modification time back, but not the change time. That also follows the
/// file's names and permissions, so it counts only where those are as they were.
bool was_written(const struct statx& before, const struct statx& now, bool has_same_name) {
  const auto contents = [](const struct statx& status) {
    return std::tuple(status.stx_ino, status.stx_size, status.stx_mtime.tv_sec,
                      status.stx_mtime.tv_nsec);
  };
  const auto attributes = [](const struct statx& status) {
    return std::tuple(status.stx_nlink, status.stx_mode, status.stx_uid, status.stx_gid);
  };
  const auto change_time = [](const struct statx& status) {
    return std::pair(status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec);
  };
  return contents(before) != contents(now) ||
         (change_time(before) != change_time(now) && has_same_name &&
          attributes(before) == attributes(now));
}

/// A MIRAX slide has its data in a folder of its own name. A Hamamatsu slide has them in files
/// whose names begin with its own.
std::vector<std::filesystem::path> files_of_slide(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension());
  const bool is_mirax = extension == ".mrxs";
  if (!is_mirax && extension != ".vms" && extension != ".vmu") {
    return {};
  }
  std::vector<std::filesystem::path> files;
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code unreadable;
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(is_mirax ? folder / path.stem() : folder, unreadable)) {
    const std::string ending = lower_case(file.extension());
    const bool is_data = ending == ".jpg" || ending == ".ngr" || ending == ".img";
    if (is_mirax || (is_data && file.filename().native().starts_with(path.stem().native()))) {
      files.push_back(file);
    }
  }
  return files;
}

}  // namespace

FileWatch::FileWatch(const std::filesystem::path& path, const PathSandbox* sandbox)
    : file_(File::open_for_reading(path, sandbox)),
      first_status_(fresh_status(file_.descriptor())) {
  for (const std::filesystem::path& file : files_of_slide(path)) {
    slide_files_.emplace_back(file, fresh_status(AT_FDCWD, file));
  }
}

void FileWatch::check() const {
  const bool has_same_name = fresh_status(AT_FDCWD, file_.name()).stx_ino == first_status_.stx_ino;
  if (was_written(first_status_, fresh_status(file_.descriptor()), has_same_name) ||
      std::ranges::any_of(slide_files_, [](const auto& file) {
        return was_written(file.second, fresh_status(AT_FDCWD, file.first), true);
      })) {
    file_.fail("the file changed while it was being read; run the job again once it is complete");
  }
}

}  // namespace millrace::storage
