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

/// Counts requests, and formats all metrics for GET /metrics. Thread-safe.
class Metrics {
 public:
  /// `route` is one of the server's own patterns, and never a client's text.
  void count_request(std::string_view route, int status, double seconds);
  std::string text(const Queue::Counts& counts, const Supervisor::Health& health) const;

 private:
  static constexpr std::array bucket_bounds_s{0.005, 0.01, 0.025, 0.05, 0.1,
                                              0.25,  0.5,  1.0,   2.5,  10.0};

  struct RouteStats {
    std::map<int, std::int64_t> by_status;
    std::array<std::int64_t, bucket_bounds_s.size()> buckets{};
    std::int64_t count = 0;
    double seconds = 0;
  };

  std::string requests_text() const;

  mutable std::mutex mutex_;
  std::map<std::string_view, RouteStats> routes_;
};

}  // namespace millrace::server
