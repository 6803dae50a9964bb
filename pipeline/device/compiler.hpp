#pragma once

#include <string>

#include "codegen/code.hpp"
#include "device/context.hpp"

namespace millrace::device {

struct Compiled {
  cl::Program program;
  std::string log;  ///< What the compiler said when it last saw the source.
};

/// Loads the program from the cache on disk, or else builds it and keeps it there. A cache that
/// fails in any way only costs time. If the source does not compile, it throws ErrorKind::kernel
/// for a user's code and ErrorKind::device for ours.
Compiled compile_source(const Context& context, const codegen::Code::Program& source);

}  // namespace millrace::device
