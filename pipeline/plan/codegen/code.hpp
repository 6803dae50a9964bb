#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/launching.hpp"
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

  struct Program {
    std::string text;
    std::optional<graph::UsersCode> users_code;  ///< If it holds some.
  };

  std::vector<Program> programs;  ///< More than one only for routines and for constant memory.
  std::vector<Entry> kernels;     ///< By plan::Launch::kernel.
  bool uses_float64 = false;
};

Code generate(const plan::Pass& pass, const plan::Program& program,
              const std::vector<plan::Launching>& launchings, const plan::KernelStyle& style);

}  // namespace millrace::codegen
