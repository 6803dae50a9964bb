#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <string>
#include <system_error>

#include "storage/temporary.hpp"

namespace millrace::test {

/// A temporary folder that starts empty, under a name of its own.
class ScratchFolder : public storage::TemporaryFolder {
 public:
  ScratchFolder() : TemporaryFolder(make_unique_folder()) {}

  std::filesystem::path operator/(const std::string& name) const { return path() / name; }
  std::ptrdiff_t entry_count() const {
    return std::distance(std::filesystem::directory_iterator(path()), {});
  }

 private:
  static std::string make_unique_folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "millrace-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), pattern);
    }
    return pattern;
  }
};

}  // namespace millrace::test
