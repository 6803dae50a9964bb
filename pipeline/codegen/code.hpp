#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/limits.hpp"

namespace millrace::codegen {

/// The OpenCL C of a pass. It holds no size, so it serves every image and chunk.
struct Code {
  struct Entry {
    std::size_t program = 0;
    std::string name;
    std::string stages;  ///< Those that it computes: "unsharp, gamma".
    std::int64_t constant_bytes = 0;
  };

  std::vector<std::string> programs;  ///< More than one only where constant memory demands it.
  std::vector<Entry> kernels;         ///< By plan::Launch::kernel.
  bool uses_float64 = false;
};

Code generate(const plan::Pass& pass, const plan::Program& program, const plan::KernelStyle& style);

}  // namespace millrace::codegen
