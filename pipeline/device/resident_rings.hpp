#pragma once

#include <map>
#include <memory>
#include <vector>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "plan/rings.hpp"

namespace millrace::device {

class Allocator;
struct Buffer;

/// The rings that lie on a device, by the store through which each is written.
using RingBuffers = std::map<plan::StoreId, std::shared_ptr<const Buffer>>;

/// Owns the buffers of a Plan's resident rings. It must outlive the streams that use them.
class ResidentRings {
 public:
  /// Allocates each of `rings` that is resident, or throws OutOfDeviceMemory.
  ResidentRings(Device& device, const std::vector<plan::Ring>& rings, const memory::Grant& grant);
  ResidentRings(const ResidentRings&) = delete;
  ResidentRings& operator=(const ResidentRings&) = delete;
  ~ResidentRings();

  const RingBuffers& buffers() const { return buffers_; }

 private:
  std::unique_ptr<Allocator> allocator_;
  RingBuffers buffers_;
};

}  // namespace millrace::device
