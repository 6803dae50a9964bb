#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "device/launcher.hpp"
#include "plan/schedule.hpp"

namespace millrace::device {

/// Takes chunks from host slots to the kernels and back. Its
/// destructor waits for all that it has enqueued.
class Transport {
 public:
  virtual ~Transport() = default;

  /// The most chunks that may be between send() and the end of collect().
  virtual std::size_t capacity() const { return std::numeric_limits<std::size_t>::max(); }

  /// Enqueues and flushes a chunk's commands, adding them to `steps`. Returns the last one.
  virtual cl::Event send(Slot& slot, const Load& load, std::vector<Step>& steps) = 0;

  /// Brings down what could not be sized beforehand, after which the slot is the host's again. It
  /// takes each chunk in order, once its commands are complete, and may run beside send().
  virtual void collect(Slot& /*slot*/, const Load& /*load*/, std::vector<Step>& /*steps*/) {}
};

/// For a device that works on the host's memory, and for one behind a bus. The arguments outlive
/// the result, and compute on the allocator's queue.
std::unique_ptr<Transport> in_place_transport(const Allocator& allocator, HostSlots& slots,
                                              Launcher& launcher);
std::unique_ptr<Transport> bus_transport(const Allocator& allocator, const plan::Schedule& schedule,
                                         Launcher& launcher);

}  // namespace millrace::device
