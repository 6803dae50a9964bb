#pragma once

#include <sys/types.h>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include "storage/file.hpp"

namespace millrace::storage {

/// A new file that is removed with this object, unless it was given a name.
class TemporaryFile {
 public:
  enum class Naming {
    /// The file has no name, so not even a killed process leaves it behind. This falls back to
    /// `hidden` on a file system that cannot do that, such as NFS.
    none,
    /// A name that begins with ".millrace-", and tells remove_leftovers() which process has it.
    hidden,
  };

  static constexpr mode_t private_mode = 0600;
  static constexpr mode_t usual_mode = 0666;

  /// `name` is what messages call the file. The umask applies to `mode`.
  TemporaryFile(std::filesystem::path folder, std::string name, Naming naming = Naming::none,
                mode_t mode = private_mode);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { drop_name(); }

  const File& file() const { return file_; }

  /// Gives the file a lasting name in its folder, replacing any file there in a single step.
  void rename(const std::filesystem::path& path);
  /// Removes the hidden name of a file that will never be renamed. The file stays open.
  void drop_name();

 private:
  File create(std::string name, Naming naming, mode_t mode);

  std::filesystem::path folder_;
  std::filesystem::path hidden_path_;  ///< Empty while the file has no name to remove.
  File file_;
};

/// A path in `folder` of the form ".millrace-TABLE-PROCESS-RANDOM.tmp".
std::filesystem::path random_hidden_path(const std::filesystem::path& folder);
bool is_hidden_name(const std::string& name);

/// Removes the temporary files and stores that killed processes left in a folder, as far as it may.
/// Locks may be local to a machine, so a file of another machine is removed only after a week with
/// no write.
void remove_leftovers(const std::filesystem::path& folder);

/// A folder that is removed with this object, with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::filesystem::path path) : path_(std::move(path)) {
    std::filesystem::create_directories(path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Makes a folder for spools, which may be needed before the output that will lie there. A failure
/// is left to the creation of the file.
std::filesystem::path made_if_missing(std::filesystem::path folder);

}  // namespace millrace::storage
