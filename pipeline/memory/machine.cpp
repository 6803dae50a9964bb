#include "memory/machine.hpp"
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include "core/units.hpp"

namespace millrace::memory {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// The folders of this process's control groups for a controller, and of all the groups above
/// them, in both versions of the interface.
std::vector<std::filesystem::path> group_folders(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    std::filesystem::path folder = "/sys/fs/cgroup";
    if (("," + controllers + ",").find("," + controller + ",") != std::string::npos) {
      folder /= controller;
    } else if (!controllers.empty()) {
      continue;
    }
    for (const std::filesystem::path& part : std::filesystem::path(group)) {
      folders.push_back(folder /= part.relative_path());
    }
  }
  return folders;
}

/// No limit is written as "max", or as -1.
std::int64_t quota_cores() {
  std::int64_t cores = no_limit;
  for (const std::filesystem::path& folder : group_folders("cpu")) {
    std::int64_t quota_us = 0;
    std::int64_t period_us = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota_us >> period_us)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota_us;
      std::ifstream(folder / "cpu.cfs_period_us") >> period_us;
    }
    if (quota_us > 0 && period_us > 0) {
      cores = std::min(cores, (quota_us + period_us - 1) / period_us);
    }
  }
  return cores;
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

/// At least 1. Before 21.08, Slurm only lists them.
std::int64_t slurm_gpus() {
  if (const std::int64_t count = slurm_number("SLURM_GPUS_ON_NODE"); count > 0) {
    return count;
  }
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    if (const char* list = secure_getenv(name)) {
      return std::ranges::count(std::string_view(list), ',') + 1;
    }
  }
  return 1;
}

}  // namespace

int usable_cores(int cores) {
  static const std::int64_t quota = quota_cores();
  const std::int64_t allocated = slurm_cores() > 0 ? slurm_cores() : no_limit;
  return static_cast<int>(std::min({std::int64_t{cores}, quota, allocated}));
}

std::int64_t machine_bytes() {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::filesystem::path& folder : group_folders("memory")) {
    if (std::int64_t limit_bytes = 0;
        std::ifstream(folder / "memory.max") >> limit_bytes ||
        std::ifstream(folder / "memory.limit_in_bytes") >> limit_bytes) {
      bytes = std::min(bytes, limit_bytes);
    }
  }
  // A cluster need not enforce its grants with control groups.
  for (const std::int64_t granted_mib :
       {slurm_number("SLURM_MEM_PER_NODE"), slurm_number("SLURM_MEM_PER_CPU") * slurm_cores(),
        slurm_number("SLURM_MEM_PER_GPU") * slurm_gpus()}) {
    bytes = granted_mib > 0 && granted_mib < bytes / mib ? granted_mib * mib : bytes;
  }
  return bytes;
}

void prefer_huge_pages(std::span<std::byte> bytes) {
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = bytes.data();
  std::size_t room = bytes.size();
  if (std::align(page_bytes, page_bytes, start, room) != nullptr) {
    madvise(start, room / page_bytes * page_bytes, MADV_HUGEPAGE);
  }
}

}  // namespace millrace::memory
