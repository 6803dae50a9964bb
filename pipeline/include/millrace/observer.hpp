#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

namespace millrace {

/// Counts the pixels of all passes. The total may grow if the run replans. In a batch it is an
/// estimate until the last file has begun.
struct Progress {
  std::int64_t done_pixels = 0;
  std::int64_t total_pixels = 0;
};

/// How a caller follows a run and stops it. Every member is optional. The functions are called
/// from any thread, one call at a time, and should return quickly.
struct Observer {
  std::function<void(const std::string& name)> on_device;
  std::function<void(const std::string& message)> on_warning;
  std::function<void(const Progress&)> on_progress;
  std::stop_token stop;
};

}  // namespace millrace
