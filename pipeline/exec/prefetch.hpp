#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "exec/open_store.hpp"
#include "exec/run_context.hpp"
#include "plan/bound_job.hpp"
#include "plan/scheduling.hpp"

namespace millrace::exec {

/// Decodes the first blocks of a job's inputs in the background. Finding and opening a GPU takes a
/// third of a second, and there is no Plan until it is found.
///
/// A prefetch is an ordinary pass with no device, run by a Dispatcher on a flow graph. It reports
/// no failure to decode: the pass that needs a damaged block meets the damage itself.
class Prefetch {
 public:
  /// Starts at once. `work` comes from plan::plan_prefetch(), and `sources` are its inputs.
  Prefetch(plan::ScheduledWork work, const plan::BoundJob::Sources& sources, RunContext& run);
  Prefetch(const Prefetch&) = delete;
  Prefetch& operator=(const Prefetch&) = delete;
  ~Prefetch();

  bool is_running() const;

  /// Starts no further block, and returns at once.
  void stop() { stop_.request_stop(); }

  /// Stops, and moves the decoded blocks to the inputs among `stores`. The blocks lease their
  /// memory from this object, so it must outlive them. Later calls do nothing.
  void hand_over(std::span<OpenStore> stores, RunStats& stats);

 private:
  void run();

  plan::PlannedPass planned_;
  std::stop_source stop_;
  DevicePool no_devices_;
  RunContext context_;
  memory::Grant grant_;
  std::vector<OpenStore> stores_;
  std::future<void> running_;
};

/// Starts to bring the first stored bytes of some inputs into the system's cache, at most
/// `budget_bytes` in all. `pixels` is what will be read of each.
std::jthread start_reading_ahead(std::map<plan::StoreId, Rect> pixels,
                                 plan::BoundJob::Sources sources, std::int64_t budget_bytes);

}  // namespace millrace::exec
