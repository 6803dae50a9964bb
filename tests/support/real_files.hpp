#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "tests/support/catch.hpp"

namespace millrace::test {

/// The folder of image files that MILLRACE_TEST_DATA names, for a test tagged [real-files]. If the
/// result is empty, the test must return, and the warning makes CTest list it as skipped.
inline std::optional<std::filesystem::path> real_files_or_skip() {
  const char* folder = std::getenv("MILLRACE_TEST_DATA");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr || *folder == '\0') {
    WARN("skipped: MILLRACE_TEST_DATA does not name a folder of images");
    return std::nullopt;
  }
  return folder;
}

}  // namespace millrace::test
