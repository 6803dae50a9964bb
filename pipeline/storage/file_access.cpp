#include "storage/file_access.hpp"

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
#include <tuple>

namespace millrace::storage {
namespace {

constexpr const char* posix_acl_attribute = "system.posix_acl_access";
constexpr const char* nfs4_acl_attribute = "system.nfs4_acl";

std::string read_attribute(const std::filesystem::path& path, const char* name) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t bytes = getxattr(path.c_str(), name, value.data(), value.size());
  return value.substr(0, bytes < 0 ? 0 : bytes);
}

/// Leaves the file's own group only those of its permissions that are in `allowed`.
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
  const mode_t most_for_group = keeps_group ? S_IRWXO : mode & S_IRWXO;
  if (posix_acl.empty()) {
    // The folder's default ACL may have given the new file one.
    fremovexattr(descriptor, posix_acl_attribute);
    // A file system with no modes refuses this, and gives all of its files the same.
    fchmod(descriptor, mode & (~S_IRWXG | most_for_group << 3));
  } else {
    // This sets the mode as well.
    const std::string acl = with_group_limited(posix_acl, most_for_group);
    if (fsetxattr(descriptor, posix_acl_attribute, acl.data(), acl.size(), 0) != 0) {
      file.fail_to("keep the older file's ACL");
    }
  }
  if (!nfs4_acl.empty() && keeps_group) {
    // Some servers only make up an ACL from the mode, and take none.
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

}  // namespace millrace::storage
