#pragma once

#include "job/request.hpp"

namespace millrace::cli {

/// Shows what `run` would do. Prints to standard output, and throws Error.
void plan_command(const job::Request& request, bool json);

}  // namespace millrace::cli
