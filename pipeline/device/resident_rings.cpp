#include "device/resident_rings.hpp"

#include "device/buffers.hpp"

namespace millrace::device {

ResidentRings::ResidentRings(Device& device, const std::vector<plan::Ring>& rings,
                             const memory::Grant& grant)
    : allocator_(std::make_unique<Allocator>(device.context(), device.buffer_pool(), grant)) {
  for (const plan::Ring& ring : rings) {
    if (ring.store.is_resident) {
      buffers_[ring.store_id] = translate_errors([&] {
        return std::make_shared<const Buffer>(
            allocator_->on_device(ring.device_bytes(), ring.store.name));
      });
    }
  }
}

ResidentRings::~ResidentRings() {
  std::exception_ptr ignored;  // Buffers that do not reach the pool are freed.
  try_unless_failed(ignored, [&] { allocator_->return_to_pool(); });
}

}  // namespace millrace::device
