#pragma once

#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

namespace millrace {

/// The files that a server's job may open. Its folders are absolute and hold no link.
struct PathSandbox {
  std::filesystem::path root;                 ///< It must be the working directory.
  std::vector<std::filesystem::path> closed;  ///< Parts of the root that are not to be reached.
  std::filesystem::path own_folder;           ///< Open to this job, wherever it is. Optional.

  /// Whether the path, taken from the root, lies in a closed part. It reads no link.
  bool hides(const std::filesystem::path& path) const;
  /// Whether the job may open `real_path`, which is absolute and holds no link.
  bool allows(const std::filesystem::path& real_path) const;
};

/// A file or folder that is known to lie in a sandbox. It is held open, so path() leads to the very
/// file that was checked, whichever links are swapped afterwards. With a null sandbox, it is just
/// the given path.
class CheckedPath {
 public:
  /// Throws ErrorKind::file if `path` leads out of the sandbox. If nothing can be opened there,
  /// error() says why, and path() is empty.
  CheckedPath(const std::filesystem::path& path, const PathSandbox* sandbox);
  /// The same for a folder, which is made if it is missing, with those above it.
  static CheckedPath create_folder(const std::filesystem::path& path, const PathSandbox* sandbox);

  CheckedPath(CheckedPath&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        path_(std::move(other.path_)),
        error_(other.error_) {}
  CheckedPath& operator=(CheckedPath&&) = delete;
  ~CheckedPath();

  /// For system calls, not for messages. It is valid while this object lives.
  const std::filesystem::path& path() const { return path_; }
  const std::error_code& error() const { return error_; }

 private:
  CheckedPath() = default;

  int descriptor_ = -1;
  std::filesystem::path path_;
  std::error_code error_;
};

/// Whether the path starts with the folder's names. It reads no link.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace millrace
