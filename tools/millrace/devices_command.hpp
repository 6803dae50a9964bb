#pragma once

#include "job/request.hpp"

namespace millrace::cli {

struct DevicesOptions {
  bool measure = false;
  /// `device` picks one, and `device_memory` caps what measuring takes.
  job::Request::Settings resources;
};

/// Lists the OpenCL devices with their limits. Prints to standard output, and throws Error.
void devices_command(const DevicesOptions& options, bool json);

}  // namespace millrace::cli
