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

/// The OpenCL C of a pass. It contains no sizes, so it serves every image and chunk.
struct Code {
  struct Entry {
    std::size_t program = 0;
    std::string name;
    std::string stages;  ///< The stages that the kernel computes: "unsharp, gamma".
    std::int64_t constant_bytes = 0;
  };

  struct Program {
    std::string text;
    std::optional<graph::UsersCode> users_code;  ///< Set if the program contains a user's code.
  };

  /// Kernels share a program as far as its constant memory allows. Each routine has its own, and so
  /// has the kernel that fills edges.
  std::vector<Program> programs;
  std::vector<Entry> kernels;  ///< Indexed by plan::Launch::kernel.
  bool uses_float64 = false;
};

Code generate(const plan::Pass& pass, const plan::Program& program,
              const std::vector<plan::Launching>& launchings, const plan::KernelStyle& style);

}  // namespace millrace::codegen
