#include "device/buffer.hpp"

#include <utility>

namespace millrace::device {

std::vector<Buffer> Allocator::on_device(const std::vector<std::int64_t>& sizes,
                                         const std::string& owner) const {
  std::vector<Buffer> buffers;
  for (const std::int64_t bytes : sizes) {
    memory::Lease lease = grant.lease(memory::Pool::device, bytes, owner);
    const Borrower::Memory memory = borrower.memory(CL_MEM_READ_WRITE, bytes);
    if (memory.is_new) {
      cl::Event filled;
      queue.enqueueFillBuffer(memory.buffer, cl_uchar{0}, 0, bytes, nullptr, &filled);
      await(filled);
    }
    buffers.push_back({std::move(lease), bytes, memory.buffer});
  }
  return buffers;
}

std::vector<Buffer> Allocator::pinned(const std::vector<std::int64_t>& sizes,
                                      const std::string& owner) const {
  std::vector<Buffer> buffers;
  buffers.reserve(sizes.size());
  for (const std::int64_t bytes : sizes) {
    buffers.push_back({grant.lease(memory::Pool::device, bytes, owner), bytes,
                       borrower.memory(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes).buffer});
  }
  return buffers;
}

// It delegates, so that the destructor runs if a later slot is refused.
HostSlots::HostSlots(const Allocator& allocator, const plan::Buffers& buffers, int count)
    : HostSlots(allocator.queue) {
  for (int index = 0; index < count; ++index) {
    Slot& slot = slots_.emplace_back();
    slot.uploads = allocator.pinned(buffers.uploads, "host slots");
    slot.downloads = allocator.pinned(buffers.downloads, "host slots");
    await(map(slot));
  }
}

HostSlots::~HostSlots() {
  for (Slot& slot : slots_) {
    for (const std::vector<Buffer>* buffers : {&slot.uploads, &slot.downloads}) {
      for (const Buffer& buffer : *buffers) {
        // Nothing can be done about a failure here, so these are the calls that do not throw.
        if (buffer.mapped != nullptr) {
          clEnqueueUnmapMemObject(queue_(), buffer.memory(), buffer.mapped, 0, nullptr, nullptr);
        }
      }
    }
  }
  clFinish(queue_());
}

cl::Event HostSlots::map(Slot& slot) {
  cl::Event last;
  const auto map_all = [&](std::vector<Buffer>& buffers, cl_map_flags flags) {
    for (Buffer& buffer : buffers) {
      buffer.mapped = static_cast<std::byte*>(
          queue_.enqueueMapBuffer(buffer.memory, CL_FALSE, flags, 0, buffer.bytes, nullptr, &last));
    }
  };
  map_all(slot.uploads, CL_MAP_WRITE_INVALIDATE_REGION);
  map_all(slot.downloads, CL_MAP_READ | CL_MAP_WRITE);
  return last;
}

void HostSlots::unmap(Slot& slot) {
  for (std::vector<Buffer>* buffers : {&slot.uploads, &slot.downloads}) {
    for (Buffer& buffer : *buffers) {
      queue_.enqueueUnmapMemObject(buffer.memory, buffer.mapped);
      buffer.mapped = nullptr;
    }
  }
}

}  // namespace millrace::device
