#pragma once

#include <stop_token>
#include <thread>
#include <vector>

#include "server/queue/queue.hpp"
#include "server/settings.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// Takes jobs from the queue to the worker, and their outcomes back. Each size of job has places of
/// its own, so none can keep another waiting.
class Lanes {
 public:
  Lanes(Queue& queue, Supervisor& supervisor, const Settings& settings);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes() { stop(); }

  /// The jobs under way go back to the queue. Only the destructor waits for that.
  void stop();

 private:
  void take_jobs(JobSize size, const std::stop_token& stop);
  Outcome run(const Queue::Claim& claim, JobSize size, const std::stop_token& stop);
  void record(const Queue::Claim& claim, const Outcome& outcome);

  Queue& queue_;
  Supervisor& supervisor_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace::server
