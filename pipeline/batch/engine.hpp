#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "exec/devices.hpp"
#include "exec/reduction_cache.hpp"
#include "formats/driver.hpp"
#include "job/batch.hpp"
#include "millrace/observer.hpp"
#include "plan/budgets.hpp"
#include "trace/recorder.hpp"

namespace millrace::batch {

/// Runs jobs, and owns what lasts from one run to the next: the open devices with their programs,
/// and the memory governor. All of its calls are thread-safe.
class Engine {
 public:
  explicit Engine(const plan::EngineCaps& caps = {}, device::ExternalCompiler compiler = {},
                  formats::DriverTable drivers = formats::builtin_drivers())
      : caps_(caps), drivers_(std::move(drivers)), devices_(std::move(compiler)) {}

  /// Runs the batch's portion of every item, several at once, within the job's threads and budgets.
  /// A failure is returned in Report::error. Only the items that failed have their paths in the
  /// report: see name_items(). Device buffers stay pooled until free_buffers(). Without
  /// `reductions`, the items share statistics only among themselves.
  Report run(const job::Batch& batch, const Observer& observer = {},
             trace::Recorder* recorder = nullptr, exec::ReductionCache* reductions = nullptr);

  /// Runs a single job, and leaves no record for a later resume.
  Report run(const job::Job& job, const Observer& observer = {},
             trace::Recorder* recorder = nullptr, exec::ReductionCache* reductions = nullptr);

  /// Opens devices ahead of their first run. It throws only if none opens.
  void open(const std::vector<device::Info>& devices);

  /// False if a fault has spoiled an open device, which may need a new process.
  bool is_responsive() const;

  struct MemoryUse {
    memory::Bytes granted;
    std::int64_t pooled_device_bytes = 0;  ///< What free_buffers() would free.
  };
  MemoryUse memory_use() const;

  void free_buffers();

 private:
  class BatchRun;

  /// Only an engine's first run waits for devices to open, so only that run prefetches.
  double take_prefetch_share() { return has_run_.exchange(true) ? 0 : 1; }

  memory::Governor& governor_at(int nesting_depth);

  plan::EngineCaps caps_;
  formats::DriverTable drivers_;
  memory::Governor governor_{caps_.reserve};
  std::mutex nesting_;
  std::map<int, memory::Governor> nested_governors_;
  exec::DevicePool devices_;
  std::atomic<bool> has_run_ = false;
};

}  // namespace millrace::batch
