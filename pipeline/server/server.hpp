#pragma once

#include <stop_token>

#include "server/settings.hpp"

namespace millrace::server {

/// Serves until a stop is requested, and throws if it cannot start. The root becomes the working
/// directory. The server starts its worker as `PROGRAM worker SOCKET`, so the running program must
/// call run_worker() for those arguments.
void serve(const Settings& given, const std::stop_token& stop);

}  // namespace millrace::server
