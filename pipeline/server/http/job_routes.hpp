#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include "graph/registry.hpp"
#include "server/http/exchange.hpp"
#include "server/queue/queue.hpp"
#include "server/settings.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// /v1/jobs. Thread-safe.
class JobRoutes {
 public:
  JobRoutes(const Settings& settings, Queue& queue, const Supervisor& supervisor);

  Reception submit(const HttpRequest& request);
  HttpResponse list(const HttpRequest& request);
  HttpResponse show(const std::string& id);
  HttpResponse cancel(const std::string& id);

 private:
  /// It opens no image, so that no decoder's fault can end the server.
  void check(Queue::Entry& entry);

  const Settings& settings_;
  Queue& queue_;
  const Supervisor& supervisor_;
  const graph::Registry registry_;
  std::array<std::mutex, 8> turns_;
  std::atomic<std::size_t> next_turn_ = 0;
};

}  // namespace millrace::server
