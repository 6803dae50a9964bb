#include "storage/location.hpp"

#include <fcntl.h>

#include <tuple>

#include "storage/remote_file.hpp"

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
    : file_(file.duplicate()), first_status_(fresh_status(file_.descriptor())) {
  if (const RemoteFile* remote = file.remote()) {
    urls_.emplace_back(remote->url, remote->status);
  }
}

void FileWatch::add(const std::filesystem::path& path) {
  if (is_url(path.native())) {
    urls_.emplace_back(path, gdal::remote_status(path));
  } else {
    other_files_.emplace_back(path, fresh_status(AT_FDCWD, path));
  }
}

void FileWatch::check() const {
  const auto fail_changed = [&](const std::string& name) {
    file_.fail("{} changed while it was being read; run the job again once it is complete",
               name == file_.name() ? "the file" : name);
  };
  for (const auto& [url, status] : urls_) {
    if (gdal::remote_status(url) != status) {
      fail_changed(shown_path(url));
    }
  }
  const bool has_same_name = fresh_status(AT_FDCWD, file_.name()).stx_ino == first_status_.stx_ino;
  if (was_written(first_status_, fresh_status(file_.descriptor()), has_same_name)) {
    fail_changed(file_.name());
  }
  for (const auto& [path, status] : other_files_) {
    if (was_written(status, fresh_status(AT_FDCWD, path), true)) {
      fail_changed(path);
    }
  }
}

}  // namespace millrace::storage
