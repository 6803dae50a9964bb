#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace millrace::memory {

/// The memory that this process may use: the machine's, or its container's limit or Slurm's grant
/// if that is less.
std::int64_t machine_bytes();

/// `cores`, or fewer if Slurm's grant or the container's CPU quota, rounded up, is less.
int usable_cores(int cores);

/// Asks for memory that has yet to be written to come in huge pages, which are far quicker to get
/// and to give back. The system may decline.
void prefer_huge_pages(std::span<std::byte> bytes);

}  // namespace millrace::memory
