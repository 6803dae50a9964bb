#pragma once

#include <functional>

namespace millrace {

/// Runs `start`, which starts a library that adds a variable to the environment, as libvips and
/// PoCL do. setenv() would otherwise free the array of variables while other threads are in
/// getenv().
void start_with_stable_environment(const std::function<void()>& start);

}  // namespace millrace
