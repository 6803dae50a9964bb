#include "memory/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "core/units.hpp"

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

/// One of the numbers by which Slurm tells a job what it has granted, or 0.
std::int64_t slurm_number(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only main() sets any.
  return text == nullptr ? 0 : std::max(std::strtoll(text, nullptr, 10), 0LL);
}

std::int64_t slurm_cores() {
  const std::int64_t of_task = slurm_number("SLURM_CPUS_PER_TASK");
  return of_task > 0 ? of_task : slurm_number("SLURM_CPUS_ON_NODE");
}

}  // namespace

int granted_cores(int cores) {
  return slurm_cores() > 0 ? static_cast<int>(std::min<std::int64_t>(cores, slurm_cores())) : cores;
}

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
  // A cluster need not enforce its grants with control groups.
  for (const std::int64_t granted_mib :
       {slurm_number("SLURM_MEM_PER_NODE"), slurm_number("SLURM_MEM_PER_CPU") * slurm_cores()}) {
    bytes = granted_mib > 0 && granted_mib < bytes / mib ? granted_mib * mib : bytes;
  }
  return bytes;
}

}  // namespace millrace::memory
