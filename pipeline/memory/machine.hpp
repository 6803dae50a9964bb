#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace millrace::memory {

/// The memory that this process may use: the machine's, or the container's limit or Slurm's
/// allocation if that is less.
std::int64_t machine_bytes();

/// The memory that the system could hand out now without swapping.
std::int64_t available_bytes();

/// The cores that this process may use: those of its affinity mask, or Slurm's allocation or the
/// container's CPU quota, rounded up, if that is less.
int usable_cores();

/// Advises the system to back untouched memory with huge pages, which are much quicker to fault in
/// and to free. The system may decline.
void prefer_huge_pages(std::span<std::byte> bytes);

}  // namespace millrace::memory
