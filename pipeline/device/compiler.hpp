#pragma once

#include <stop_token>
#include <string>

#include "device/context.hpp"
#include "device/device.hpp"
#include "plan/codegen/code.hpp"

namespace millrace::device {

struct Compiled {
  cl::Program program;
  std::string log;  ///< What the compiler said when it last saw the source.
};

/// Loads the program from the cache on disk, or else builds it and keeps it there. A cache that
/// fails in any way only costs time. If the source does not compile, it throws ErrorKind::kernel
/// for a user's code and ErrorKind::device for ours. Only an `external` compiler heeds `stop`.
Compiled compile_source(const Context& context, const codegen::Code::Program& source,
                        const ExternalCompiler& external, const std::stop_token& stop);

/// The compiler's log, a zero byte and the driver's binary. The cache holds programs in this form.
std::string serialise(const Compiled& compiled);

}  // namespace millrace::device
