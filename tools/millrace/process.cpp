#include "process.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>

#include "device/discovery.hpp"
#include "memory/machine.hpp"

namespace millrace::cli {

void restart_for_drivers(char** words) {
  // `submit` uses no device, and Slurm would pass its environment on to other machines.
  if (words[1] == nullptr || std::string_view(words[1]) == "submit") {
    return;
  }
  const char* variable = secure_getenv("LD_PRELOAD");
  const std::string before = variable == nullptr ? "" : variable;
  std::string preloads = before;
  for (const std::filesystem::path& library : device::libraries_to_preload()) {
    // One that is already listed has failed to load, and would fail again.
    if (before.find(library.native()) == std::string::npos) {
      preloads += (preloads.empty() ? "" : ":") + library.native();
    }
  }
  if (preloads != before) {
    setenv("LD_PRELOAD", preloads.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    // If this fails, the driver is named among those that cannot be loaded.
    execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), words);
  }
}

void prime_drivers() {
  // NVIDIA's driver sets up and tears down eight channels for kernels, and we use one queue.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would compile each kernel again for each work-group, though we vectorise by hand.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would start a thread for each core of the machine, whatever the quota.
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  if (const int granted = memory::usable_cores(); granted < cores) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    setenv("POCL_MAX_PTHREAD_COUNT", std::to_string(granted).c_str(), 0);
  }
}

void allow_more_descriptors() {
  constexpr rlim_t plenty = 65'536;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < plenty) {
    limit.rlim_cur = std::min(limit.rlim_max, plenty);
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

void leave(int status) {
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}

}  // namespace millrace::cli
