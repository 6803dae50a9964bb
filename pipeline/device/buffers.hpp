#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "device/opencl.hpp"
#include "memory/governor.hpp"

namespace millrace::device {

/// An OpenCL buffer with its lease.
// NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
struct Buffer {
  memory::Lease lease;
  std::int64_t bytes = 0;
  cl::Buffer memory;
  std::byte* mapped = nullptr;  ///< The host's address of the buffer, while it is mapped.
  /// Set in place of `memory` for a buffer that the driver does not know.
  std::unique_ptr<std::byte[]> pageable;  // NOLINT(*-avoid-c-arrays)
};

/// The input and output buffers that one chunk has to itself.
struct Slot {
  std::vector<Buffer> uploads;
  std::vector<Buffer> downloads;
};

/// Keeps a device's buffers and queues from one pass for the next, because drivers create and free
/// them slowly and one at a time. Idle and used buffers together never exceed the peak that was in
/// use at once, so pooling breaks no budget. Thread-safe.
class BufferPool {
 public:
  /// Frees everything that is not in use.
  void clear();
  std::int64_t idle_bytes() const;

 private:
  friend class Allocator;

  // NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
  struct Entry {
    cl_mem_flags flags = 0;
    std::int64_t bytes = 0;
    cl::Buffer buffer;
  };

  /// Counts `bytes` as in use, and returns an idle buffer of exactly that size and those flags. If
  /// there is none, it frees idle buffers to make room for a new one, and returns a null buffer.
  cl::Buffer take(cl_mem_flags flags, std::int64_t bytes);

  mutable std::mutex mutex_;
  std::deque<Entry> idle_;  ///< The oldest first.
  std::deque<cl::CommandQueue> idle_queues_;
  std::int64_t idle_bytes_ = 0;
  std::int64_t used_bytes_ = 0;
  std::int64_t peak_used_bytes_ = 0;
};

/// Provides the buffers and queues of one pass, from the pool where it can, and leases each buffer
/// from the pass's grant. It must outlive everything that it provides.
class Allocator {
 public:
  Allocator(const Context& context, BufferPool& pool, const memory::Grant& grant)
      : context_(context), pool_(pool), grant_(grant) {}
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  /// Without a call of return_to_pool(), the pass has failed, perhaps for lack of memory. The
  /// destructor then frees the pass's buffers and clears the pool.
  ~Allocator();

  const Context& context() const { return context_; }
  /// The queue for all the kernels of the pass.
  const cl::CommandQueue& compute_queue();
  cl::CommandQueue new_queue();

  /// Allocates device memory. A driver may reserve nothing until a buffer is used, so a new buffer
  /// is filled at once, and OutOfDeviceMemory is thrown before any work starts.
  Buffer on_device(std::int64_t bytes, const std::string& owner);
  std::vector<Buffer> on_device(const std::vector<std::int64_t>& sizes, const std::string& owner);
  /// Allocates pinned host memory, which is not yet mapped.
  Buffer pinned(std::int64_t bytes, const std::string& owner);
  /// Allocates ordinary host memory, which is slower to copy to but costs nothing until it is used.
  Buffer pageable(std::int64_t bytes, const std::string& owner);

  /// Call this after a successful pass, once its queues are drained and its buffers unmapped.
  void return_to_pool();

 private:
  Buffer allocate(cl_mem_flags flags, std::int64_t bytes, const std::string& owner);

  const Context& context_;
  BufferPool& pool_;
  const memory::Grant& grant_;
  std::vector<BufferPool::Entry> entries_;
  std::vector<cl::CommandQueue> queues_;
  cl::CommandQueue compute_queue_;
  bool is_returned_ = false;
};

/// Slots of pinned buffers, through which the host exchanges chunks with the device. They start
/// out mapped, and the destructor unmaps them.
class HostSlots {
 public:
  /// `pageable_downloads` are the indices of those that are not pinned.
  HostSlots(Allocator& allocator, const std::vector<std::int64_t>& upload_sizes,
            const std::vector<std::int64_t>& download_sizes, int count,
            const std::set<std::size_t>& pageable_downloads = {});
  HostSlots(const HostSlots&) = delete;
  HostSlots& operator=(const HostSlots&) = delete;
  ~HostSlots();

  Slot& operator[](int index) { return slots_[index]; }

  /// The host may use the slot again once the returned event is complete.
  cl::Event map(Slot& slot);
  void unmap(Slot& slot);

 private:
  explicit HostSlots(cl::CommandQueue queue) : queue_(std::move(queue)) {}

  cl::CommandQueue queue_;
  std::vector<Slot> slots_;
};

}  // namespace millrace::device
