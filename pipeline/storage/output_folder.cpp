#include "storage/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>
#include <utility>

#include "core/zarr_store.hpp"
#include "storage/output_record.hpp"
#include "storage/temporary.hpp"

namespace millrace::storage {
namespace {

std::filesystem::path real_path_of(const std::filesystem::path& path) {
  std::error_code unresolved;
  const std::filesystem::path real = weakly_canonical(absolute(path), unresolved);
  return unresolved ? absolute(path) : real;
}

/// Swaps two folders where the file system cannot do so in one step, as on NFS. If the process is
/// killed in between, the older store keeps a name that nothing removes.
bool exchange_in_steps(const std::filesystem::path& hidden, const std::filesystem::path& target) {
  const std::string older = fmt::format("{}.older-{}", target.native(), getpid());
  if (std::rename(target.c_str(), older.c_str()) != 0) {
    return false;
  }
  const bool is_renamed = std::rename(hidden.c_str(), target.c_str()) == 0;
  const int reason = errno;
  std::ignore = std::rename(older.c_str(), (is_renamed ? hidden : target).c_str());
  errno = reason;
  return is_renamed;
}

}  // namespace

OutputFolder::OutputFolder(const std::filesystem::path& path, const PathSandbox* sandbox,
                           std::function<void()> check_older, const std::string& draft)
    : name_(path),
      check_older_(std::move(check_older)),
      real_path_(real_path_of(path)),
      parent_(CheckedPath::create_folder(real_path_.parent_path(), sandbox)),
      target_(parent() / real_path_.filename()),
      draft_(draft.empty() ? "" : parts_folder() / draft),
      is_confined_(sandbox != nullptr),
      folder_(create_hidden(sandbox)) {}

OutputFolder::~OutputFolder() {
  std::error_code left_to_a_later_run;
  remove_all(hidden_, left_to_a_later_run);
}

bool OutputFolder::check_target() const {
  std::error_code absent;
  const std::filesystem::file_status status = symlink_status(target_, absent);
  if (!exists(status)) {
    return false;
  }
  if (!is_directory(status) || (!zarr_document_in(target_) && !is_empty(target_, absent))) {
    fail(ErrorKind::file, "{}: it is no Zarr store, so it is not replaced; choose another path",
         name_);
  }
  if ((status.permissions() & std::filesystem::perms::owner_write) ==
          std::filesystem::perms::none ||
      faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) != 0) {
    fail(ErrorKind::file, "{}: the store is read-only; make it writable, or choose another path",
         name_);
  }
  check_older_();
  return true;
}

File OutputFolder::create_hidden(const PathSandbox* sandbox) {
  const auto lies_in_store = [&](const auto& closed) { return lies_in(closed, real_path_); };
  if (sandbox != nullptr &&
      (!sandbox->allows(real_path_) || std::ranges::any_of(sandbox->closed, lies_in_store))) {
    fail(ErrorKind::file, "{}: it is among the server's own files", name_);
  }
  if (parent_.error()) {
    fail(ErrorKind::file, "{}: cannot create: {}", name_, parent_.error().message());
  }
  hidden_ = random_hidden_path(parent());
  const mode_t mode = check_target() ? S_IRWXU : ACCESSPERMS;
  if (std::error_code reported_below; is_draft()) {
    create_directories(draft_.parent_path(), reported_below);
  }
  const bool is_made = mkdir(unpublished().c_str(), mode) == 0 || (is_draft() && errno == EEXIST);
  File folder(
      is_made ? ::open(unpublished().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1,
      name_);
  if (folder.descriptor() < 0) {
    folder.fail_to("create");
  }
  flock(folder.descriptor(), LOCK_EX | LOCK_NB);  // This keeps remove_leftovers() away.
  return folder;
}

File OutputFolder::open(const std::string& key) const {
  const auto create = [&] {
    return openat(folder_.descriptor(), key.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC,
                  TemporaryFile::usual_mode);
  };
  int descriptor = create();
  if (descriptor < 0 && errno == ENOENT) {
    for (std::size_t end = key.find('/'); end < key.size(); end = key.find('/', end + 1)) {
      mkdirat(folder_.descriptor(), key.substr(0, end).c_str(), ACCESSPERMS);
    }
    descriptor = create();
  }
  const int reason = errno;
  File file(descriptor, name_ + '/' + key);
  if (descriptor < 0) {
    errno = reason;
    file.fail_to("create");
  }
  return file;
}

void OutputFolder::finish(bool sync) const {
  if (sync && syncfs(folder_.descriptor()) != 0) {
    folder_.fail_to("write");
  }
}

void OutputFolder::publish(const std::string& made) {
  const bool has_older = check_target();
  if (!made.empty()) {
    record_store(unpublished(), real_path_, made);
  }
  // The older store must never take a draft's name, where a later run would add to it.
  if (is_draft() && std::rename(draft_.c_str(), hidden_.c_str()) != 0) {
    folder_.fail_to("create");
  }
  if (!replace_target(has_older)) {
    const int reason = errno;
    if (is_draft()) {
      std::ignore = std::rename(hidden_.c_str(), draft_.c_str());
    }
    errno = reason;
    folder_.fail_to("create");
  }
  // A server keeps no drafts, and their folder might be a link that leaves its root.
  if (std::error_code left_to_a_later_run; !is_confined_) {
    remove_all(is_draft() ? draft_.parent_path() : parts_folder() / resume_drafts,
               left_to_a_later_run);
    rmdir(parts_folder().c_str());
  }
}

bool OutputFolder::replace_target(bool has_older) {
  struct stat older{};
  if (!has_older || stat(target_.c_str(), &older) != 0) {
    return std::rename(hidden_.c_str(), target_.c_str()) == 0;
  }
  const bool keeps_group = fchown(folder_.descriptor(), static_cast<uid_t>(-1), older.st_gid) == 0;
  fchmod(folder_.descriptor(), older.st_mode & (keeps_group ? ALLPERMS : ALLPERMS & ~S_IRWXG));
  std::ignore = fchown(folder_.descriptor(), older.st_uid, static_cast<gid_t>(-1));
  return renameat2(AT_FDCWD, hidden_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0 ||
         (errno == EINVAL && exchange_in_steps(hidden_, target_));
}

}  // namespace millrace::storage
