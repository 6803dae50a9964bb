#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "storage/file.hpp"

namespace millrace::storage {

/// Who may use a file. An output takes this over from the file that it replaces.
struct FileAccess {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  std::string posix_acl;  ///< As its extended attribute holds it. Empty if there is none.
  std::string nfs4_acl;   ///< Likewise.

  /// Follows links. Empty if there is no regular file at `path`.
  static std::optional<FileAccess> of(const std::filesystem::path& path);

  /// Gives as much of this to a file of ours as the process is allowed to. If the file must stay in
  /// another group, that group gets no more than the older file gave to everyone.
  void apply_to(const File& file) const;

  bool operator==(const FileAccess&) const = default;
};

/// Throws ErrorKind::file if `path` leads to a regular file that the process may not write to, or
/// that has no write permission at all, which binds root too. Messages call the file `name`.
void refuse_read_only(const std::filesystem::path& path, const std::string& name);

}  // namespace millrace::storage
