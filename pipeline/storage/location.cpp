#include "storage/location.hpp"

#include <fcntl.h>

#include <tuple>

#include "core/zarr_store.hpp"
#include "storage/output_record.hpp"
#include "storage/remote_files.hpp"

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

/// A broken link on the way may stand for files on a disk that is not mounted.
bool is_surely_absent(const std::filesystem::path& path) {
  using enum std::filesystem::file_type;
  std::error_code absent;
  std::filesystem::path nearest = path;
  while (nearest.has_relative_path() && symlink_status(nearest, absent).type() == not_found) {
    nearest = nearest.parent_path();
  }
  return nearest != path && (nearest.empty() || exists(nearest, absent));
}

}  // namespace

Location::Location(std::filesystem::path path, std::shared_ptr<const PathSandbox> sandbox,
                   std::shared_ptr<RemoteFiles> remote_files)
    : path_(std::move(path)),
      sandbox_(std::move(sandbox)),
      remote_files_(remote_files ? std::move(remote_files) : std::make_shared<RemoteFiles>()) {}

Location Location::beside(const std::string& name) const {
  const std::string& text = path_.native();
  const std::size_t end = is_url(text) ? without_query(text).size() : text.size();
  return at((std::filesystem::path(text.substr(0, end)).parent_path() / name).native() +
            text.substr(end));
}

Location Location::inside(const std::string& key) const {
  const std::string& text = path_.native();
  const std::size_t end = is_url(text) ? without_query(text).size() : text.size();
  return at((std::filesystem::path(text.substr(0, end)) / key).native() + text.substr(end));
}

File Location::open() const {
  if (may_be_zarr_store(path_)) {
    for (const char* name : zarr_documents) {
      if (std::optional<File> document = inside(name).open_if_present()) {
        return *std::move(document);
      }
    }
  }
  return File::open_for_reading(path_, sandbox(), remote_files_);
}

std::optional<File> Location::open_if_present() const {
  const bool is_allowed_url =
      is_url(path_.native()) && (!sandbox_ || lies_under(path_.native(), sandbox_->readable));
  if (is_url(path_.native()) ? is_allowed_url && remote_files_->is_missing(path_)
                             : is_surely_absent(path_)) {
    return std::nullopt;
  }
  return File::open_for_reading(path_, sandbox(), remote_files_);
}

FileWatch::FileWatch(const File& file)
    : file_(file.duplicate()), first_status_(fresh_status(file_.descriptor())) {
  if (const RemoteFile* remote = file.remote()) {
    urls_.emplace_back(remote->url);
    url_statuses_.push_back(remote->entry.status);
  }
}

void FileWatch::add(const Location& image, std::span<const std::filesystem::path> paths) {
  const std::size_t first = urls_.size();
  for (const std::filesystem::path& path : paths) {
    if (zarr_document_in(path)) {
      stores_.emplace_back(path, digest_of_store(path));
    } else if (!is_url(path.native())) {
      other_files_.emplace_back(path, fresh_status(AT_FDCWD, path));
    } else if (file_.remote() == nullptr || path != file_.remote()->url) {
      urls_.push_back(path);
    }
  }
  url_statuses_.resize(urls_.size());
  for_each_in_flight(std::span(urls_).subspan(first), [&](std::size_t index) {
    const File file = image.at(urls_[first + index]).open();
    urls_[first + index] = file.remote()->url;
    url_statuses_[first + index] = file.remote()->entry.status;
  });
}

void FileWatch::check() const {
  const auto fail_changed = [&](const std::string& name) {
    file_.fail("{} changed while it was being read; run the job again once it is complete",
               name == file_.name() ? "the file" : name);
  };
  for_each_in_flight(urls_, [&](std::size_t index) {
    if (gdal::ask_status(urls_[index]).status != url_statuses_[index]) {
      fail_changed(shown_path(urls_[index].native()));
    }
  });
  for (const auto& [path, digest] : stores_) {
    if (digest && digest_of_store(path) != digest) {
      fail_changed("the store");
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
