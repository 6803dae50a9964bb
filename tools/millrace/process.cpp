#include "process.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace millrace::cli {

void prime_drivers() {
  // NVIDIA's driver sets up and tears down eight channels for kernels, and we use one queue.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would compile each kernel again for each work-group, though we vectorise by hand.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);  // NOLINT(concurrency-mt-unsafe)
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
