#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "storage/file.hpp"

namespace millrace::storage {

/// Notices that an input is written to while it is being read. Renaming, replacing or removing the
/// file does not count, since its readers hold it open.
class FileWatch {
 public:
  /// Call it before the first byte is read. Throws as File::open_for_reading() does.
  FileWatch(const std::filesystem::path& path, const PathSandbox* sandbox);

  /// Throws ErrorKind::file if the file, or another file of the same slide, has changed.
  void check() const;

 private:
  File file_;
  struct statx first_status_;
  /// A slide's files are opened by name again and again, so each name is watched.
  std::vector<std::pair<std::filesystem::path, struct statx>> slide_files_;
};

}  // namespace millrace::storage
