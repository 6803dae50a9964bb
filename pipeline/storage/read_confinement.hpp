#pragma once

#include <functional>
#include <optional>

#include "core/path_sandbox.hpp"
#include "storage/file.hpp"

namespace millrace::storage {

/// Keeps a library that opens files by name, as OpenSlide does, inside a sandbox. It uses Landlock,
/// which confines a thread for its whole life, so each call gets a thread of its own. Thread-safe.
class ReadConfinement {
 public:
  /// With a null sandbox, nothing is confined. Throws ErrorKind::file, in the name of `input`, if
  /// the kernel has no Landlock.
  ReadConfinement(const File& input, const PathSandbox* sandbox);

  /// Calls `work`, which can read only the sandbox's files and the system's libraries.
  void run(const std::function<void()>& work) const;

 private:
  std::optional<File> ruleset_;
};

}  // namespace millrace::storage
