#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "device/borrower.hpp"
#include "device/context.hpp"
#include "memory/governor.hpp"
#include "plan/buffers.hpp"

namespace millrace::device {

/// An OpenCL buffer with its lease.
struct Buffer {
  memory::Lease lease;
  std::int64_t bytes = 0;
  cl::Buffer memory;
  std::byte* mapped = nullptr;  ///< Where the host sees it, while it is mapped.
};

/// The buffers that one chunk has to itself.
struct Slot {
  std::vector<Buffer> uploads;
  std::vector<Buffer> downloads;
};

/// A driver may reserve nothing until a buffer is used, so this uses each one at once. A refusal
/// then comes before any work.
struct Allocator {
  const Context& context;
  const memory::Grant& grant;
  const cl::CommandQueue& queue;
  Borrower& borrower;

  std::vector<Buffer> on_device(const std::vector<std::int64_t>& sizes,
                                const std::string& owner) const;
  /// Memory that both sides can reach. It is not yet mapped.
  std::vector<Buffer> pinned(const std::vector<std::int64_t>& sizes,
                             const std::string& owner) const;
};

/// Slots of pinned buffers, which are mapped at first and unmapped at the end.
class HostSlots {
 public:
  HostSlots(const Allocator& allocator, const plan::Buffers& buffers, int count);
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
