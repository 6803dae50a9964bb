#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "device/device.hpp"
#include "device/timeline.hpp"
#include "memory/governor.hpp"
#include "plan/commands.hpp"
#include "plan/plan.hpp"
#include "trace/recorder.hpp"

namespace millrace::device {

class Borrower;

/// The device's part of one pass: its buffers, its queues and its kernels. A caller fills the
/// uploads of a slot, submits it, and is told when the downloads can be read.
class DeviceStream {
 public:
  /// Gets null, or what went wrong.
  using Done = std::function<void(std::exception_ptr)>;

  /// Compiles the pass, and takes all of its device memory or throws a OutOfDeviceMemory.
  DeviceStream(Device& device, const plan::PlannedPass& planned, const plan::Limits& limits,
               const memory::Grant& grant, Timeline& timeline, const std::stop_token& stop,
               trace::Recorder* recorder);
  DeviceStream(const DeviceStream&) = delete;
  DeviceStream& operator=(const DeviceStream&) = delete;
  /// Waits until the device has let go of everything.
  ~DeviceStream();

  /// These are valid except while the slot is submitted, and may differ afterwards.
  std::byte* upload(int slot, std::size_t index) const;
  std::byte* download(int slot, std::size_t index) const;

  /// For one thread at a time. It does not wait. Unless it throws, `done` is called once, on the
  /// stream's own thread. After a failure, every later chunk fails in the same way.
  void submit(int slot, std::int64_t chunk, Size size, plan::Commands commands, Done done);

  /// Of a kernel that is a routine with counters, once every chunk is done.
  std::vector<std::uint64_t> read_counters(std::size_t kernel) const;

 private:
  class State;
  std::unique_ptr<Borrower> borrower_;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::device
