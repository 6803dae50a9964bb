#pragma once

#include <filesystem>

#include "io/file.hpp"
#include "io/temporary_file.hpp"

namespace millrace::io {

/// A file that appears at its path whole or not at all.
class OutputFile {
 public:
  /// Follows a symbolic link, makes missing folders, and refuses a path that holds anything but
  /// a regular file.
  OutputFile(const std::filesystem::path& path, bool sync);

  const File& file() const { return temporary_.file(); }
  std::filesystem::path folder() const { return target_.parent_path(); }

  /// Call it after the last write. It reports the failures that a file system holds back.
  void finish();
  void publish();

 private:
  std::filesystem::path target_;
  TemporaryFile temporary_;
  bool sync_;
  bool finished_ = false;
};

}  // namespace millrace::io
