#pragma once

#include <stop_token>

#include "server/settings.hpp"

namespace millrace::server {

/// Serves until `stop` comes. The root becomes the working directory, and the running program must
/// answer `worker SOCKET` with run_worker(). Throws if it cannot start.
void serve(const Settings& given, const std::stop_token& stop);

}  // namespace millrace::server
