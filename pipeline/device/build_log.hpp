#pragma once

#include <string_view>

#include "trace/recording.hpp"

namespace millrace::device {

/// Sets a kernel's registers and spills, if the log has them as NVIDIA's compiler writes them.
void read_build_log(std::string_view log, trace::Kernel& kernel);

}  // namespace millrace::device
