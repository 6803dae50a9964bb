#pragma once

#include <memory>
#include <vector>

#include "device/launcher.hpp"
#include "plan/schedule.hpp"

namespace millrace::device {

/// Takes chunks from host slots to the kernels and back. It is for one thread at a time, and its
/// destructor waits for all that it has enqueued.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Enqueues and flushes a chunk's commands, adding them to `steps`. The slot is the host's
  /// again once the returned event is complete.
  virtual cl::Event send(Slot& slot, const plan::Commands& commands, std::vector<Step>& steps) = 0;
};

/// For a device that works on the host's memory, and for one behind a bus. The arguments outlive
/// the result, and compute on the allocator's queue.
std::unique_ptr<Transport> in_place_transport(const Allocator& allocator, HostSlots& slots,
                                              Launcher& launcher);
std::unique_ptr<Transport> bus_transport(const Allocator& allocator, const plan::Schedule& schedule,
                                         Launcher& launcher);

}  // namespace millrace::device
