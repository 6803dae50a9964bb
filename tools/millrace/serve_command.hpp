#pragma once

#include "server/settings.hpp"

namespace millrace::cli {

/// Serves until a signal comes. Call it before any thread starts.
void serve_command(const server::Settings& settings);

}  // namespace millrace::cli
