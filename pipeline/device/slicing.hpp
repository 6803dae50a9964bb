#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "device/buffers.hpp"
#include "plan/launching.hpp"

// A long launch can trip a driver's watchdog, and cannot be cancelled. So an expensive kernel is
// launched in slices. Its chunk is cut into patches of one work-group each, and a slice computes
// some of them. Patches are taken in a scattered order, so one slice's time predicts the next's.
// The kernel's side of this is in kernels/turns.cl.
namespace millrace::device {

/// Returns a stride that, modulo the grid's area, visits every cell of a row-major grid once, and
/// spreads its first few visits over all rows and columns.
std::int64_t scattering_stride(Size grid);

/// Chooses the number of patches in each slice, so that a slice stays below a time limit.
class SliceSizer {
 public:
  /// `estimated_patch_s` is 0 if there is no estimate. No slice has fewer than `min_patches`.
  SliceSizer(double max_launch_s, double estimated_patch_s, std::int64_t min_patches);

  /// Sizes a chunk's first slice. A chunk may cost far more than the previous one, so the slice is
  /// minimal unless there is an estimate.
  std::int64_t first_slice() const;
  /// Sizes the next slice of the same chunk, after a slice of `patches` has taken `seconds`.
  std::int64_t next_slice(std::int64_t patches, double seconds);

 private:
  std::int64_t clamped(double patches) const;

  double target_s_;
  double estimated_patch_s_;
  double measured_patch_s_ = 0;
  std::int64_t min_patches_;
};

/// A kernel that is launched in slices, with its scratch memory and its counters.
class SlicedKernel {
 public:
  /// Called after each slice is enqueued, with the fraction of the chunk that it has. It may throw.
  using OnSlice = std::function<void(const cl::Event&, double fraction)>;

  /// `routine` is null unless the kernel is a routine. It and `launching` must outlive this object.
  SlicedKernel(Allocator& allocator, Kernel kernel, const plan::Launching& launching,
               const graph::Routine* routine, double max_launch_ms);

  /// Launches all the slices of a chunk, and waits for each but the last. The caller has already
  /// set the arguments before `first_argument`.
  void launch(Size items, cl_uint first_argument, const std::vector<cl::Event>& after,
              const OnSlice& on_slice);

  /// Waits for the queue, and merges the device's copies of the counters.
  std::vector<std::uint64_t> read_counters() const;

 private:
  /// Sets the arguments for scratch and counters from `index` on. Returns the next index.
  cl_uint set_workspace_arguments(cl_uint index);

  cl::CommandQueue queue_;
  Kernel kernel_;
  const plan::Launching& launching_;
  const graph::Routine* routine_;
  SliceSizer sizer_;
  Buffer arena_;
  Buffer counters_;
};

}  // namespace millrace::device
