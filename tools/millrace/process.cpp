#include "process.hpp"

#include <cstdio>
#include <cstdlib>

namespace millrace::cli {

void prime_drivers() {
  // NVIDIA's driver sets up and tears down eight channels for kernels, and we use one queue.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would compile each kernel again for each work-group, though we vectorise by hand.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);  // NOLINT(concurrency-mt-unsafe)
}

void leave(int status) {
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}

}  // namespace millrace::cli
