#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>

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

  /// Thread-safe. If the file is to be flushed, this now and then has the disk begin on what has
  /// been written, so that finish() does not wait for all of it.
  void note_written(std::int64_t bytes);
  /// Call it after the last write. It reports the failures that a file system holds back.
  void finish();
  /// The file has its record, if `made` is not empty, before it has its name.
  void publish(const std::string& made = {});

 private:
  std::filesystem::path target_;
  TemporaryFile temporary_;
  bool sync_;
  std::atomic<std::int64_t> written_bytes_ = 0;
  bool finished_ = false;
};

}  // namespace millrace::io
