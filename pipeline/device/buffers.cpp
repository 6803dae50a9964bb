#include "device/buffers.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::device {

void BufferPool::clear() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
  idle_queues_.clear();
  idle_bytes_ = 0;
  peak_used_bytes_ = used_bytes_;
}

std::int64_t BufferPool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

cl::Buffer BufferPool::take(cl_mem_flags flags, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ += bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  cl::Buffer buffer;
  const auto match = std::ranges::find_if(
      idle_, [&](const Entry& entry) { return entry.flags == flags && entry.bytes == bytes; });
  if (match != idle_.end()) {
    idle_bytes_ -= bytes;
    buffer = std::move(match->buffer);
    idle_.erase(match);
  }
  while (used_bytes_ + idle_bytes_ > peak_used_bytes_) {
    idle_bytes_ -= idle_.front().bytes;
    idle_.pop_front();
  }
  return buffer;
}

Allocator::~Allocator() {
  if (is_returned_) {
    return;
  }
  {
    const std::scoped_lock lock(pool_.mutex_);
    for (const BufferPool::Entry& entry : std::exchange(entries_, {})) {
      pool_.used_bytes_ -= entry.bytes;
    }
  }
  pool_.clear();
}

const cl::CommandQueue& Allocator::compute_queue() {
  if (compute_queue_() == nullptr) {
    compute_queue_ = new_queue();
  }
  return compute_queue_;
}

cl::CommandQueue Allocator::new_queue() {
  if (const std::scoped_lock lock(pool_.mutex_); !pool_.idle_queues_.empty()) {
    queues_.push_back(std::move(pool_.idle_queues_.front()));
    pool_.idle_queues_.pop_front();
    return queues_.back();
  }
  return queues_.emplace_back(context_.new_queue());
}

Buffer Allocator::allocate(cl_mem_flags flags, std::int64_t bytes, const std::string& owner) {
  memory::Lease lease = grant_.lease(memory::Pool::device, bytes, owner);
  cl::Buffer& buffer = entries_.emplace_back(BufferPool::Entry{flags, bytes}).buffer;
  buffer = pool_.take(flags, bytes);
  if (buffer() == nullptr) {
    buffer = cl::Buffer(context_.handle, flags, bytes);
    if ((flags & CL_MEM_ALLOC_HOST_PTR) == 0) {
      cl::Event filled;
      compute_queue().enqueueFillBuffer(buffer, cl_uchar{0}, 0, bytes, nullptr, &filled);
      await(filled);
    }
  }
  return {std::move(lease), bytes, buffer};
}

Buffer Allocator::on_device(std::int64_t bytes, const std::string& owner) {
  return allocate(CL_MEM_READ_WRITE, bytes, owner);
}

std::vector<Buffer> Allocator::on_device(const std::vector<std::int64_t>& sizes,
                                         const std::string& owner) {
  std::vector<Buffer> buffers;
  std::ranges::transform(sizes, std::back_inserter(buffers),
                         [&](std::int64_t bytes) { return on_device(bytes, owner); });
  return buffers;
}

Buffer Allocator::pinned(std::int64_t bytes, const std::string& owner) {
  return allocate(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, owner);
}

Buffer Allocator::pageable(std::int64_t bytes, const std::string& owner) {
  Buffer buffer{grant_.lease(memory::Pool::device, bytes, owner), bytes};
  buffer.pageable = std::make_unique_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
  buffer.mapped = buffer.pageable.get();
  return buffer;
}

void Allocator::return_to_pool() {
  const std::scoped_lock lock(pool_.mutex_);
  for (BufferPool::Entry& entry : std::exchange(entries_, {})) {
    pool_.used_bytes_ -= entry.bytes;
    pool_.idle_bytes_ += entry.bytes;
    pool_.idle_.push_back(std::move(entry));
  }
  pool_.idle_queues_.insert(pool_.idle_queues_.end(), queues_.begin(), queues_.end());
  is_returned_ = true;
}

// Because this constructor delegates, the destructor runs even if a later slot fails to allocate.
HostSlots::HostSlots(Allocator& allocator, const std::vector<std::int64_t>& upload_sizes,
                     const std::vector<std::int64_t>& download_sizes, int count,
                     const std::set<std::size_t>& pageable_downloads)
    : HostSlots(allocator.compute_queue()) {
  for (int index = 0; index < count; ++index) {
    Slot& slot = slots_.emplace_back();
    for (const std::int64_t bytes : upload_sizes) {
      slot.uploads.push_back(allocator.pinned(bytes, "host slots"));
    }
    for (const std::int64_t bytes : download_sizes) {
      slot.downloads.push_back(pageable_downloads.contains(slot.downloads.size())
                                   ? allocator.pageable(bytes, "host slots")
                                   : allocator.pinned(bytes, "host slots"));
    }
    await(map(slot));
  }
}

HostSlots::~HostSlots() {
  for (Slot& slot : slots_) {
    for (const std::vector<Buffer>* buffers : {&slot.uploads, &slot.downloads}) {
      for (const Buffer& buffer : *buffers) {
        // A destructor can do nothing about a failure, so it uses the C API, which does not throw.
        if (buffer.mapped != nullptr && !buffer.pageable) {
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
      if (!buffer.pageable) {
        buffer.mapped = static_cast<std::byte*>(queue_.enqueueMapBuffer(
            buffer.memory, CL_FALSE, flags, 0, buffer.bytes, nullptr, &last));
      }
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
