#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "device/stream.hpp"
#include "memory/governor.hpp"
#include "millrace/report.hpp"
#include "plan/plan.hpp"

// A device is seen at three lifetimes: an engine's (DevicePool), a run's (DeviceSet) and that of
// one attempt at a pass (DevicePass).

namespace millrace::exec {

/// Keeps an engine's devices open, with their programs, from one run to the next. Thread-safe.
class DevicePool {
 public:
  explicit DevicePool(device::ExternalCompiler compiler = {}) : compiler_(std::move(compiler)) {}

  /// Starts to open a device, unless it is open, and returns at once.
  std::shared_future<device::Device&> open(const device::Info& info, trace::Recorder* recorder);

  std::vector<device::Device*> open_devices() const;

 private:
  /// Each entry has its own lock, so that devices open side by side.
  struct Entry {
    std::mutex opening;
    std::optional<device::Device> device;
    std::atomic<bool> is_open = false;
  };

  device::ExternalCompiler compiler_;
  mutable std::mutex mutex_;
  mutable std::map<int, Entry> entries_;
};

/// One device's state throughout a run.
struct DeviceState {
  Report::Device report;
  std::shared_future<device::Device&> device;
  bool is_dropped = false;
  std::exception_ptr failure;  ///< The device's failure in the latest attempt at a pass.
};

/// One device's share of one attempt at a pass.
struct DevicePass {
  DeviceState& state;
  const plan::Limits& limits;
  memory::Bytes capacity;
  plan::PlannedPass planned;
  std::shared_ptr<memory::Grant> grant;  ///< Passes that run at the same time share it.
  std::unique_ptr<device::DeviceStream> stream;
  /// The task that makes `stream`. It may be deferred until a thread waits for it.
  std::shared_future<void> stream_is_open;
};

/// The devices of one run, and which of them still work.
class DeviceSet {
 public:
  /// `lost` holds the indices of devices that have failed earlier items of the batch.
  DeviceSet(DevicePool& pool, std::set<int> lost) : pool_(pool), lost_(std::move(lost)) {}

  /// Starts to open the devices. Only the first call with any does so.
  void open(const std::vector<device::Info>& devices, trace::Recorder* recorder);

  DevicePool& pool() const { return pool_; }

  /// Gives a pass to at most `most` devices, choosing those on which the governor has granted
  /// least. The result is in order of device index, and has no grants or streams yet. Throws
  /// OutOfDeviceMemory if the pass fits none.
  std::vector<DevicePass> assign(const plan::Plan& plan, const plan::PlannedPass& planned,
                                 const std::vector<plan::Store>& stores, std::int64_t most,
                                 memory::Governor& governor);

  /// Drops the devices that failed in the latest attempt, unless that would leave none. Returns a
  /// warning for each.
  std::vector<std::string> drop_failed();

  std::vector<Report::Device> reports() const;

 private:
  DevicePool& pool_;
  std::set<int> lost_;
  std::deque<DeviceState> states_;  ///< In the order of Plan::devices.
};

}  // namespace millrace::exec
