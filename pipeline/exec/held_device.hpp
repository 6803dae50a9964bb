#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "device/resident_rings.hpp"
#include "exec/run_context.hpp"
#include "plan/plan.hpp"

namespace millrace::exec {

/// What a Plan holds on its one device from the first plane to the last: a grant for all its
/// passes, the rings that lie there, and the streams that stay open.
class HeldDevice {
 public:
  /// Waits for Plan::held_device_bytes. Throws OutOfDeviceMemory if the driver refuses a ring.
  HeldDevice(const plan::Plan& plan, RunContext& context);

  const std::shared_ptr<memory::Grant>& grant() const { return grant_; }
  device::RingBuffers rings() const { return rings_ ? rings_->buffers() : device::RingBuffers(); }

  /// Gives up the open stream of one of the Plan's passes. The list is empty if there is none.
  std::vector<DevicePass> take_stream(const plan::PlannedPass& planned);
  /// Keeps a stream that has finished a plane, unless it has state that belongs to that plane.
  void keep_stream(const plan::PlannedPass& planned, std::vector<DevicePass> devices);
  /// Closes all streams, and keeps none from now on.
  void close_streams();

 private:
  std::shared_ptr<memory::Grant> grant_;
  std::optional<device::ResidentRings> rings_;
  bool keeps_streams_;
  std::map<const plan::PlannedPass*, std::vector<DevicePass>> streams_;
};

}  // namespace millrace::exec
