#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "device/buffer.hpp"
#include "device/pacer.hpp"
#include "plan/launching.hpp"

namespace millrace::device {

/// A kernel that is launched in slices, with its arena and its counters. It refers to `launching`.
class SlicedKernel {
 public:
  /// Gets each slice as it is enqueued, with its share of the chunk. It may throw.
  using OnSlice = std::function<void(const cl::Event&, double share)>;

  /// `routine` is null unless the kernel is one.
  SlicedKernel(const Allocator& allocator, cl::Kernel kernel, Size group,
               const plan::Launching& launching, const graph::Routine* routine,
               double max_launch_ms);

  /// The caller has set the arguments before `first_argument`. It waits for every slice but the
  /// last.
  void launch(Size items, cl_uint first_argument, const std::vector<cl::Event>& after,
              const OnSlice& on_slice);

  /// Waits for the queue, and gives the copies as one.
  std::vector<std::uint64_t> read_counters() const;

 private:
  /// Returns the index of the next argument.
  cl_uint bind_workspace(cl_uint index);

  cl::CommandQueue queue_;
  cl::Kernel kernel_;
  Size group_;
  const plan::Launching& launching_;
  const graph::Routine* routine_;
  Pacer pacer_;
  Buffer arena_;
  Buffer counters_;
};

}  // namespace millrace::device
