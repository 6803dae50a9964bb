#include "core/path_sandbox.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/error.hpp"

namespace millrace {

bool PathSandbox::hides(const std::filesystem::path& path) const {
  const std::filesystem::path whole = (root / path).lexically_normal();
  return std::ranges::any_of(closed, [&](const auto& folder) { return lies_in(whole, folder); });
}

bool PathSandbox::allows(const std::filesystem::path& real_path) const {
  return (!own_folder.empty() && lies_in(real_path, own_folder)) ||
         (lies_in(real_path, root) && !hides(real_path));
}

// openat2 with RESOLVE_BENEATH would refuse absolute links that stay inside the root, and could not
// leave out the closed folders. So the kernel is asked where the opened file lies. O_PATH opens it
// without reading it, and without starting a device.
CheckedPath::CheckedPath(const std::filesystem::path& path, const PathSandbox* sandbox)
    : CheckedPath() {
  if (sandbox == nullptr) {
    path_ = path;
    return;
  }
  descriptor_ = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor_ < 0) {
    error_.assign(errno, std::generic_category());
    return;
  }
  path_ = fmt::format("/proc/self/fd/{}", descriptor_);
  if (!sandbox->allows(std::filesystem::read_symlink(path_))) {
    fail(ErrorKind::file, "{}: it leaves the server's root by a link", path.string());
  }
}

CheckedPath CheckedPath::create_folder(const std::filesystem::path& path,
                                       const PathSandbox* sandbox) {
  CheckedPath folder(path, sandbox);
  if (sandbox == nullptr) {
    std::filesystem::create_directories(path, folder.error_);
  } else if (folder.error_ == std::errc::no_such_file_or_directory && path.has_relative_path()) {
    const CheckedPath parent = create_folder(path.parent_path(), sandbox);
    folder.error_ = parent.error_;
    if (!folder.error_) {
      std::filesystem::create_directory(parent.path() / path.filename(), folder.error_);
    }
    if (!folder.error_) {
      return {path, sandbox};
    }
  }
  return folder;
}

CheckedPath::~CheckedPath() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace millrace
