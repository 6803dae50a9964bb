#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "server/http/exchange.hpp"
#include "server/settings.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// /v1/process. An upload goes through files in the state's folder, so that one of any size takes
/// none of the server's memory, and through no queue, so that it waits for no flush. Thread-safe.
class ProcessRoute {
 public:
  /// Removes what a killed server left.
  ProcessRoute(const Settings& settings, Supervisor& supervisor);

  Reception receive(const HttpRequest& request, const std::string& preset);

 private:
  class Upload;

  const Settings& settings_;
  Supervisor& supervisor_;
  const std::int64_t max_upload_bytes_ = settings_.max_upload_bytes();
  std::atomic<int> uploads_ = 0;
};

}  // namespace millrace::server
