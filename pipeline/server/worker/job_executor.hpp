#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "batch/engine.hpp"
#include "device/discovery.hpp"
#include "server/settings.hpp"
#include "server/worker/protocol.hpp"

namespace millrace::server {

/// Runs assignments on the worker's one engine, whose devices stay open. Thread-safe.
class JobExecutor {
 public:
  JobExecutor(Settings settings, device::ExternalCompiler compiler);

  /// Runs an assignment beside `other_jobs` others. Failures are reported in the outcome, except
  /// that one which leaves a device unusable is thrown, so that the worker is replaced.
  Outcome execute(const Assignment& assignment, std::int64_t other_jobs, const Observer& observer);

  /// Fills in the fields about devices and memory.
  WorkerStatus status() const;
  /// False if a fault has left a device unusable.
  bool is_responsive() { return engine_.is_responsive(); }
  void free_buffers() { engine_.free_buffers(); }

 private:
  /// Sets the batch's share of threads and memory. If the batch is larger than Assignment::size, it
  /// must not run, and this returns its real size.
  std::optional<JobSize> admit(job::Batch& batch, const Assignment& assignment,
                               std::int64_t other_jobs) const;

  const Settings settings_;
  const int threads_ = settings_.threads();
  const graph::Registry registry_;
  const std::vector<device::Info> devices_;
  const plan::EngineCaps caps_;
  batch::Engine engine_;
};

}  // namespace millrace::server
