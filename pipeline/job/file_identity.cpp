#include "job/file_identity.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <system_error>

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

/// With links and dots resolved as far as they can be.
fs::path real_path(const fs::path& path) {
  std::error_code problem;
  const fs::path absolute = fs::absolute(path.empty() ? "." : path, problem);
  // Removing "missing/.." can uncover more links, which the second round resolves.
  const fs::path real = fs::weakly_canonical(fs::weakly_canonical(absolute, problem), problem);
  return real.empty() ? absolute.lexically_normal() : real;
}

}  // namespace

fs::path FileIdentities::name_of(const fs::path& path) {
  const auto [folder, is_new] = real_folders_.try_emplace(path.parent_path());
  if (is_new) {
    folder->second = real_path(folder->first);
  }
  return folder->second / path.filename();
}

fs::path FileIdentities::target_of(const fs::path& path) {
  constexpr int most_links = 40;
  fs::path name = name_of(path);
  for (int links = 0; links < most_links; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(name, is_no_link);
    if (is_no_link) {
      break;
    }
    name = name_of(name.parent_path() / next);
  }
  return name;
}

std::string FileIdentities::file_of(const fs::path& path) {
  if (struct stat status{}; stat(name_of(path).c_str(), &status) == 0) {
    return fmt::format("{:x}:{:x}", status.st_dev, status.st_ino);
  }
  return target_of(path);
}

}  // namespace millrace::job
