#include "memory/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

namespace millrace::memory {
namespace {

/// The lowest number in `file` of the group and of those above it. "max" is no number.
std::int64_t group_limit(std::filesystem::path folder, const std::filesystem::path& group,
                         const char* file) {
  std::int64_t lowest = std::numeric_limits<std::int64_t>::max();
  for (const std::filesystem::path& part : group) {
    folder /= part.relative_path();
    if (std::int64_t bytes = 0; std::ifstream(folder / file) >> bytes) {
      lowest = std::min(lowest, bytes);
    }
  }
  return lowest;
}

}  // namespace

std::int64_t machine_bytes() {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.starts_with("0::")) {
      bytes = std::min(bytes, group_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      bytes = std::min(bytes, group_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace millrace::memory
