#pragma once

#include <string>

#include "device/context.hpp"

namespace millrace::device {

struct Compiled {
  cl::Program program;
  std::string log;  ///< What the compiler said when it last saw the source.
};

/// Loads the program from the cache on disk, or else builds it and keeps it there. A cache that
/// fails in any way only costs time. Throws ErrorKind::device if the source does not compile.
Compiled compile_source(const Context& context, const std::string& source);

}  // namespace millrace::device
