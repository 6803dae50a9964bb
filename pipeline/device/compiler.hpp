#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <string_view>
#include "device/device.hpp"
#include "device/opencl.hpp"
#include "plan/codegen/code.hpp"
#include "trace/recorder.hpp"

namespace millrace::device {

struct BuiltProgram {
  cl::Program program;
  std::string log;  ///< The build log, which is cached along with the binary.
};

/// Loads the program from the cache on disk, or else builds and caches it. A failing cache only
/// costs time. A source that does not compile throws ErrorKind::kernel if it holds a user's code,
/// and otherwise ErrorKind::device. Only an `external` compiler can be interrupted by `stop`.
/// `running_builds` counts the device's programs that are being built.
BuiltProgram compile_source(const Context& context, const codegen::Code::Program& source,
                            const ExternalCompiler& external, std::atomic<int>& running_builds,
                            const std::stop_token& stop);

/// Returns the build log, a zero byte and the driver's binary. The cache holds programs in this
/// form.
std::string serialise(const BuiltProgram& built);

/// Sets a kernel's registers and spills, if the log states them in the way of NVIDIA's compiler.
void read_build_log(std::string_view log, trace::Kernel& kernel);

/// Rewrites the build log of `source`, which embeds a user's `file`, so that its messages refer to
/// that file and its line numbers.
std::string log_for_user(std::string log, const std::string& source, const std::string& file);

}  // namespace millrace::device
