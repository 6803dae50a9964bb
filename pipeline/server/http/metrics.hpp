#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "server/queue/queue.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// Counts requests, and writes all that is known for Prometheus. Thread-safe.
class Metrics {
 public:
  /// `route` is one of the server's own patterns, and never a client's text.
  void count_request(std::string_view route, int status, double seconds);
  std::string text(const Queue::Counts& counts, const Supervisor::Health& health) const;

 private:
  static constexpr std::array bounds_s{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0};

  struct Route {
    std::map<int, std::int64_t> by_status;
    std::array<std::int64_t, bounds_s.size()> within{};
    std::int64_t count = 0;
    double seconds = 0;
  };

  std::string requests_text() const;

  mutable std::mutex mutex_;
  std::map<std::string_view, Route> routes_;
};

}  // namespace millrace::server
