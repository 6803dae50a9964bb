#pragma once

#include <cstdint>

namespace millrace::memory {

/// The memory that this process may use: the machine's, or its container's limit or Slurm's grant
/// if that is less.
std::int64_t machine_bytes();

/// `cores`, or fewer if Slurm's grant or the container's CPU quota, rounded up, is less.
int granted_cores(int cores);

}  // namespace millrace::memory
