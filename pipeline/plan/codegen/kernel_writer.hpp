#pragma once

#include <string>

#include "plan/codegen/program_text.hpp"
#include "plan/fusion.hpp"
#include "plan/launching.hpp"

namespace millrace::codegen {

struct KernelSetting {
  const plan::Pass& pass;
  const plan::Program& fused;
  const plan::Kernel& kernel;
  const plan::Launching& launching;
  const plan::KernelStyle& style;
};

/// Adds the kernel and all that it calls to `program`, and returns its name. After the parameters
/// that plan::Kernel lists come, for those that have them: the arena, the counters and their
/// copies, and the turns and the columns of patches.
std::string write_kernel(const KernelSetting& setting, ProgramText& program);

}  // namespace millrace::codegen
