#pragma once

#include <cstdint>

namespace millrace::memory {

/// The machine's memory, or the lowest limit of the control groups that this process is in.
std::int64_t machine_bytes();

}  // namespace millrace::memory
