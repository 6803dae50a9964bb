#pragma once

#include <filesystem>
#include <string>

#include "io/file.hpp"

namespace millrace::io {

/// A new file that is gone with this object, unless it was given a name. It holds a lock, by which
/// remove_leftovers() knows that it is in use.
class TemporaryFile {
 public:
  enum class Naming {
    /// No name, so that not even a killed process leaves it behind; `hidden` where the file
    /// system cannot do that, as NFS cannot.
    none,
    /// A random name that begins with ".millrace-".
    hidden,
  };

  /// `name` is what messages call the file.
  TemporaryFile(std::filesystem::path folder, std::string name, Naming naming = Naming::none);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { drop_name(); }

  const File& file() const { return file_; }

  /// Gives the file a lasting name in its folder, replacing any file there in a single step.
  void rename(const std::filesystem::path& path);
  /// For a file that will never be renamed. It stays open.
  void drop_name();

 private:
  File create(std::string name, Naming naming);

  std::filesystem::path folder_;
  std::filesystem::path hidden_path_;  ///< Empty while the file has no name to remove.
  File file_;
};

/// Removes the temporary files that killed processes left in a folder, as far as it may.
void remove_leftovers(const std::filesystem::path& folder);

}  // namespace millrace::io
