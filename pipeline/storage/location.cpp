#include "storage/location.hpp"

#include <fcntl.h>

#include <algorithm>
#include <tuple>

namespace millrace::storage {
namespace {

/// A file's status, bypassing the cache of a network file system. All zeros if there is no file.
struct statx fresh_status(int descriptor, const std::filesystem::path& path = {}) {
  struct statx status{};
  statx(descriptor, path.c_str(), AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
  return status;
}

/// A writer may set the modification time back, but not the change time. The change time also
/// moves with the file's names and permissions, so it counts only if those are unchanged.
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

}  // namespace

FileWatch::FileWatch(const File& file)
    : file_(file.duplicate()), first_status_(fresh_status(file_.descriptor())) {}

void FileWatch::add(const std::filesystem::path& path) {
  other_files_.emplace_back(path, fresh_status(AT_FDCWD, path));
}

void FileWatch::check() const {
  const bool has_same_name = fresh_status(AT_FDCWD, file_.name()).stx_ino == first_status_.stx_ino;
  const auto other = std::ranges::find_if(other_files_, [](const auto& file) {
    return was_written(file.second, fresh_status(AT_FDCWD, file.first), true);
  });
  if (was_written(first_status_, fresh_status(file_.descriptor()), has_same_name) ||
      other != other_files_.end()) {
    file_.fail("{} changed while it was being read; run the job again once it is complete",
               other == other_files_.end() ? "the file" : other->first.string());
  }
}

}  // namespace millrace::storage
