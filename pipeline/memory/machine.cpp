#include "memory/machine.hpp"
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include "core/geometry.hpp"
#include "core/units.hpp"

namespace millrace::memory {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// Returns the folders of this process's cgroup for `controller` and of all its ancestors, in both
/// cgroup v1 and v2.
std::vector<std::filesystem::path> cgroup_folders(const std::string& controller) {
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
    for (const std::filesystem::path& name : std::filesystem::path(group)) {
      folders.push_back(folder /= name.relative_path());
    }
  }
  return folders;
}

/// The tightest cgroup CPU quota, in cores. A cgroup without a quota states "max" or -1.
std::int64_t quota_cores() {
  std::int64_t cores = no_limit;
  for (const std::filesystem::path& folder : cgroup_folders("cpu")) {
    std::int64_t quota_us = 0;
    std::int64_t period_us = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota_us >> period_us)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota_us;
      std::ifstream(folder / "cpu.cfs_period_us") >> period_us;
    }
    if (quota_us > 0 && period_us > 0) {
      cores = std::min(cores, divide_up(quota_us, period_us));
    }
  }
  return cores;
}

/// The machine's memory, or the tightest cgroup limit if that is lower.
std::int64_t quota_bytes() {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::filesystem::path& folder : cgroup_folders("memory")) {
    if (std::int64_t limit_bytes = 0;
        std::ifstream(folder / "memory.max") >> limit_bytes ||
        std::ifstream(folder / "memory.limit_in_bytes") >> limit_bytes) {
      bytes = std::min(bytes, limit_bytes);
    }
  }
  return bytes;
}

/// Reads a number from one of Slurm's environment variables, or returns 0 if it is not set.
std::int64_t slurm_number(const char* name) {
  const char* text = secure_getenv(name);
  return text == nullptr ? 0 : std::max(std::strtoll(text, nullptr, 10), 0LL);
}

std::int64_t slurm_cores() {
  const std::int64_t per_task = slurm_number("SLURM_CPUS_PER_TASK");
  return per_task > 0 ? per_task : slurm_number("SLURM_CPUS_ON_NODE");
}

/// The number of GPUs that Slurm has allocated, and at least 1. Before 21.08 it gives only a list.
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

int usable_cores() {
  // One cpu_set_t holds only 1024 CPUs.
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  const int cores = std::max(CPU_COUNT_S(sizeof(mask), mask.data()), 1);
  static const std::int64_t quota = quota_cores();
  const std::int64_t allocated = slurm_cores() > 0 ? slurm_cores() : no_limit;
  return static_cast<int>(std::min({std::int64_t{cores}, quota, allocated}));
}

std::int64_t machine_bytes() {
  static const std::int64_t quota = quota_bytes();
  std::int64_t bytes = quota;
  // A cluster need not enforce its allocations with cgroups.
  for (const std::int64_t allocated_mib :
       {slurm_number("SLURM_MEM_PER_NODE"), slurm_number("SLURM_MEM_PER_CPU") * slurm_cores(),
        slurm_number("SLURM_MEM_PER_GPU") * slurm_gpus()}) {
    bytes = allocated_mib > 0 && allocated_mib < bytes / mib ? allocated_mib * mib : bytes;
  }
  return bytes;
}

std::int64_t available_bytes() {
  std::ifstream lines("/proc/meminfo");
  for (std::string key; lines >> key;) {
    if (std::int64_t count = 0; key == "MemAvailable:" && lines >> count) {
      return count * kib;
    }
  }
  return machine_bytes();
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
