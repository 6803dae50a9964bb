#pragma once

#include <cstdint>
#include <vector>

#include "graph/routine.hpp"
#include "stages/kernel/rewriting.hpp"

namespace millrace::stages {

/// What a user's kernel may touch.
struct KernelBounds {
  int radius_px = 0;
  int input_bands = 0;
  int bands = 0;
  std::int64_t scratch_floats = 0;
  std::vector<TableSize> tables;
};

/// How many lines have counters of their own in fault_counters().
int checked_lines(const graph::UsersCode& code);

/// The counters in which kernels/kernel.cl notes what went out of bounds. Reading them throws
/// ErrorKind::kernel, with the first line that did.
graph::Counters fault_counters(const graph::UsersCode& code, const KernelBounds& bounds);

}  // namespace millrace::stages
