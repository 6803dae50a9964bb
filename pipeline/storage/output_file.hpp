#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "core/path_sandbox.hpp"
#include "storage/file.hpp"
#include "storage/file_access.hpp"
#include "storage/temporary_file.hpp"

namespace millrace::storage {

/// A file that appears at its path whole or not at all. It gets the owner, group and permissions of
/// any file that it replaces, and is private until then.
class OutputFile {
 public:
  /// Follows a symbolic link, makes missing folders, and refuses a path that holds anything but
  /// a regular file that may be written to. With a sandbox, it must lie in that.
  OutputFile(const std::filesystem::path& path, bool sync, const PathSandbox* sandbox = nullptr);

  const File& file() const { return temporary_.file(); }
  /// For system calls, while this object lives.
  const std::filesystem::path& folder() const { return target_.folder.path(); }

  /// Thread-safe. If the file is to be flushed, this now and then has the disk begin on what has
  /// been written, so that finish() does not wait for all of it.
  void note_written(std::int64_t bytes);
  /// Call it after the last write. It reports the failures that a file system holds back.
  void finish();
  /// The file has its record, if `made` is not empty, before it has its name.
  void publish(const std::string& made = {});

 private:
  /// Where the file will be, after any links.
  struct Target {
    CheckedPath folder;
    std::filesystem::path name;

    std::filesystem::path path() const { return folder.path() / name; }
  };

  static Target find_target(const std::filesystem::path& path, const PathSandbox* sandbox);

  Target target_;
  std::optional<FileAccess> older_access_;
  TemporaryFile temporary_;
  bool sync_;
  std::atomic<std::int64_t> written_bytes_ = 0;
  bool finished_ = false;
};

}  // namespace millrace::storage
