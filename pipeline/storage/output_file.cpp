#include "storage/output_file.hpp"

#include <endian.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>
#include "core/units.hpp"
#include "core/url.hpp"
#include "storage/gdal/requests.hpp"
#include "storage/output_record.hpp"

namespace millrace::storage {
namespace {

constexpr const char* posix_acl_attribute = "system.posix_acl_access";
constexpr const char* nfs4_acl_attribute = "system.nfs4_acl";

std::string read_attribute(const std::filesystem::path& path, const char* name) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t bytes = getxattr(path.c_str(), name, value.data(), value.size());
  return value.substr(0, bytes < 0 ? 0 : bytes);
}

/// Returns the ACL with the permissions of the file's own group limited to `allowed`.
std::string with_group_limited(std::string acl, mode_t allowed) {
  posix_acl_xattr_entry entry{};
  for (std::size_t offset = sizeof(posix_acl_xattr_header); offset + sizeof entry <= acl.size();
       offset += sizeof entry) {
    std::memcpy(&entry, &acl[offset], sizeof entry);
    if (le16toh(entry.e_tag) == ACL_GROUP_OBJ) {
      entry.e_perm &= htole16(static_cast<std::uint16_t>(allowed));
      std::memcpy(&acl[offset], &entry, sizeof entry);
    }
  }
  return acl;
}

}  // namespace

std::optional<FileAccess> FileAccess::of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return FileAccess{status.st_uid, status.st_gid, status.st_mode & ALLPERMS,
                    read_attribute(path, posix_acl_attribute),
                    read_attribute(path, nfs4_acl_attribute)};
}

// The group comes first, so that no permission is ever given to the wrong one. The owner comes
// last, since only the owner may change the rest.
void FileAccess::apply_to(const File& file) const {
  constexpr auto same_owner = static_cast<uid_t>(-1);
  constexpr auto same_group = static_cast<gid_t>(-1);
  const int descriptor = file.descriptor();
  const bool keeps_group = fchown(descriptor, same_owner, group) == 0;
  const mode_t max_for_group = keeps_group ? S_IRWXO : mode & S_IRWXO;
  if (posix_acl.empty()) {
    // The folder's default ACL may have given the new file one.
    fremovexattr(descriptor, posix_acl_attribute);
    // A file system with no modes refuses this, and gives all of its files the same.
    fchmod(descriptor, mode & (~S_IRWXG | max_for_group << 3));
  } else {
    // This sets the mode as well.
    const std::string acl = with_group_limited(posix_acl, max_for_group);
    if (fsetxattr(descriptor, posix_acl_attribute, acl.data(), acl.size(), 0) != 0) {
      file.fail_to("keep the older file's ACL");
    }
  }
  if (!nfs4_acl.empty() && keeps_group) {
    // Some servers derive an ACL from the mode and refuse to set one, so failure is ignored.
    fsetxattr(descriptor, nfs4_acl_attribute, nfs4_acl.data(), nfs4_acl.size(), 0);
  }
  // Only root may give a file away.
  std::ignore = fchown(descriptor, owner, same_group);
}

void refuse_read_only(const std::filesystem::path& path, const std::string& name) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return;
  }
  if ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
      (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES)) {
    fail(ErrorKind::file, "{}: the file is read-only; make it writable, or choose another path",
         name);
  }
}

bool output_exists(const std::filesystem::path& path) {
  std::error_code absent;
  return is_url(path.native()) ? gdal::ask_status(path).status.has_value() : exists(path, absent);
}

OutputFile::Target OutputFile::find_target(const std::filesystem::path& path,
                                           const PathSandbox* sandbox) {
  namespace fs = std::filesystem;
  constexpr int max_links = 40;
  try {
    if (is_url(path.native())) {
      ensure(sandbox == nullptr || lies_under(path.native(), sandbox->writable),
             "a server's job writes only to the URLs that were checked");
      gdal::check_uploadable(path);
      return {{fs::temp_directory_path(), nullptr}, {}, path};
    }
    const fs::file_status status = fs::status(path);
    if (fs::exists(status) && !fs::is_regular_file(status)) {
      fail(ErrorKind::file, "{}: is {}; give the path of a file to write", path.string(),
           fs::is_directory(status) ? "a folder" : "a device or a pipe");
    }
    fs::path target = fs::absolute(path);
    for (int links = 0; links < max_links && fs::is_symlink(target); ++links) {
      target = target.parent_path() / fs::read_symlink(target);
    }
    CheckedPath folder = CheckedPath::create_folder(target.parent_path(), sandbox);
    if (folder.error()) {
      throw fs::filesystem_error("", folder.error());
    }
    if (sandbox != nullptr && !sandbox->allows(fs::canonical(folder.path()) / target.filename())) {
      fail(ErrorKind::file, "{}: it is among the server's own files", path.string());
    }
    refuse_read_only(target, path.string());
    return {std::move(folder), target.filename()};
  } catch (const fs::filesystem_error& error) {
    fail(ErrorKind::file, "{}: cannot create: {}", path.string(), error.code().message());
  }
}

OutputFile::OutputFile(const std::filesystem::path& path, bool sync, const PathSandbox* sandbox)
    : target_(find_target(path, sandbox)),
      older_access_(FileAccess::of(target_.path())),
      temporary_(folder(),
                 target_.url.empty() ? path.string()
                                     : fmt::format("{} (in {} until it is uploaded)", path.string(),
                                                   folder().string()),
                 TemporaryFile::Naming::none,
                 older_access_ || !target_.url.empty() ? TemporaryFile::private_mode
                                                       : TemporaryFile::usual_mode),
      sync_(sync && target_.url.empty()) {}

void OutputFile::note_written(std::int64_t bytes) {
  constexpr std::int64_t batch_bytes = 8 * mib;
  const std::int64_t before = written_bytes_.fetch_add(bytes);
  if (sync_ && (before + bytes) / batch_bytes > before / batch_bytes) {
    // Any failure is reported again by the flush.
    sync_file_range(file().descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
}

void OutputFile::finish() {
  file().settle(sync_);
  finished_ = true;
}

void OutputFile::publish(const std::string& made, const std::stop_token& stop) {
  ensure(finished_, "a file is finished before it is published");
  if (!target_.url.empty()) {
    gdal::upload(file(), target_.url, made.empty() ? "" : object_record(made), stop);
    return;
  }
  if (!made.empty()) {
    record(file(), target_.path(), made);
  }
  // The older file may have been protected during the run. A link in its place is not followed.
  if (std::error_code missing; is_regular_file(symlink_status(target_.path(), missing))) {
    refuse_read_only(target_.path(), file().name());
    older_access_ = FileAccess::of(target_.path());
  }
  if (older_access_) {
    older_access_->apply_to(file());
  }
  temporary_.rename(target_.path());
}

}  // namespace millrace::storage
