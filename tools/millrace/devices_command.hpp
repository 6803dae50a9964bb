#pragma once

namespace millrace::cli {

/// Lists every OpenCL device with its limits. Prints to standard output, and throws Error.
void devices_command(bool json);

}  // namespace millrace::cli
