#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>

namespace millrace::job {

/// Gives paths keys by which they can be compared. The files need not exist. It remembers each
/// folder, so that a path costs about one system call.
class FileIdentities {
 public:
  /// The same for every spelling of one name in one folder. A link differs from its target.
  std::filesystem::path name_of(const std::filesystem::path& path);
  /// The name that a chain of symbolic links ends at.
  std::filesystem::path target_of(const std::filesystem::path& path);
  /// The same for all paths that lead to one file, by any spelling or link.
  std::string file_of(const std::filesystem::path& path);

 private:
  std::unordered_map<std::string, std::string> real_folders_;
};

}  // namespace millrace::job
