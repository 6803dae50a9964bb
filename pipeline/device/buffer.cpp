#include "device/buffer.hpp"

#include <utility>

namespace millrace::device {
namespace {

std::vector<Buffer> create_buffers(const Allocator& allocator, cl_mem_flags flags,
                                   const std::vector<std::int64_t>& sizes,
                                   const std::string& owner) {
  std::vector<Buffer> buffers;
  for (const std::int64_t bytes : sizes) {
    memory::Lease lease = allocator.grant.lease(memory::Pool::device, bytes, owner);
    buffers.push_back(
        {std::move(lease), bytes, cl::Buffer(allocator.context.context, flags, bytes)});
  }
  return buffers;
}

}  // namespace

std::vector<Buffer> Allocator::on_device(const std::vector<std::int64_t>& sizes,
                                         const std::string& owner) const {
  std::vector<Buffer> buffers = create_buffers(*this, CL_MEM_READ_WRITE, sizes, owner);
  for (const Buffer& buffer : buffers) {
    cl::Event filled;
    queue.enqueueFillBuffer(buffer.memory, cl_uchar{0}, 0, buffer.bytes, nullptr, &filled);
    await(filled);
  }
  return buffers;
}

std::vector<Buffer> Allocator::pinned(const std::vector<std::int64_t>& sizes,
                                      const std::string& owner) const {
  return create_buffers(*this, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, sizes, owner);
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
