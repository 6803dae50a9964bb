#pragma once

#include <string>
#include <string_view>

#include "trace/recorder.hpp"

namespace millrace::device {

/// Sets a kernel's registers and spills, if the log has them as NVIDIA's compiler writes them.
void read_build_log(std::string_view log, trace::Kernel& kernel);

/// What the compiler said of a `source` with a user's code, with their `file` and its lines in it.
std::string users_messages(std::string log, const std::string& source, const std::string& file);

}  // namespace millrace::device
