#pragma once

#include <stop_token>
#include <thread>
#include <vector>

#include "server/queue/queue.hpp"
#include "server/settings.hpp"
#include "server/worker/supervisor.hpp"

namespace millrace::server {

/// The threads that claim jobs from the queue, run them through the supervisor and record their
/// outcomes. Each JobSize has its own threads. One more thread deletes expired records.
class QueueRunner {
 public:
  QueueRunner(Queue& queue, Supervisor& supervisor, const Settings& settings);
  QueueRunner(const QueueRunner&) = delete;
  QueueRunner& operator=(const QueueRunner&) = delete;
  ~QueueRunner() { stop(); }

  /// Asks the threads to stop and requeue their jobs. Only the destructor waits for them.
  void stop();

 private:
  void run_jobs(JobSize size, const std::stop_token& stop);
  Outcome run(const Queue::Claim& claim, JobSize size, const std::stop_token& stop);
  void record(const Queue::Claim& claim, const Outcome& outcome);

  Queue& queue_;
  Supervisor& supervisor_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace::server
