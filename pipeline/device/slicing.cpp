#include "device/slicing.hpp"
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>
#include "plan/commands.hpp"

namespace millrace::device {
namespace {

/// A slice aims at this fraction of the time limit. The rest allows for noise and misprediction.
constexpr double target_fraction = 0.6;
/// A slice grows by at most this factor, in case the previous one missed an expensive region.
constexpr double max_growth = 8;
/// The factors by which the estimate may be too low, before and after a slice has been timed.
constexpr double untimed_margin = 16;
constexpr double timed_margin = 2;

Buffer buffer_if_needed(Allocator& allocator, std::int64_t bytes, const std::string& owner) {
  return bytes == 0 ? Buffer{} : allocator.on_device(bytes, owner);
}

}  // namespace

SliceSizer::SliceSizer(double max_launch_s, double estimated_patch_s, std::int64_t min_patches)
    : target_s_(target_fraction * max_launch_s),
      estimated_patch_s_(estimated_patch_s),
      min_patches_(min_patches) {}

std::int64_t SliceSizer::first_slice() const {
  if (estimated_patch_s_ == 0) {
    return min_patches_;
  }
  const double margin = measured_patch_s_ == 0 ? untimed_margin : timed_margin;
  return clamped(target_s_ / (margin * std::max(estimated_patch_s_, measured_patch_s_)));
}

std::int64_t SliceSizer::next_slice(std::int64_t patches, double seconds) {
  const auto done = static_cast<double>(patches);
  measured_patch_s_ = seconds / done;
  return clamped(done * (seconds * max_growth < target_s_ ? max_growth : target_s_ / seconds));
}

std::int64_t SliceSizer::clamped(double patches) const {
  constexpr double max_patches = std::numeric_limits<std::int32_t>::max();
  return std::max(min_patches_, static_cast<std::int64_t>(std::min(patches, max_patches)));
}

std::int64_t scattering_stride(Size grid) {
  // The multiples of these two irrational fractions spread evenly, and independently of each other.
  const std::int64_t rows =
      std::llround((std::numbers::phi - 1) * static_cast<double>(grid.height));
  const std::int64_t columns =
      std::llround((std::numbers::sqrt2 - 1) * static_cast<double>(grid.width));
  std::int64_t stride = rows * grid.width + columns;
  while (std::gcd(stride, grid.area()) != 1) {
    ++stride;
  }
  return stride % grid.area();
}

SlicedKernel::SlicedKernel(Allocator& allocator, Kernel kernel, const plan::Launching& launching,
                           const graph::Routine* routine, double max_launch_ms)
    : queue_(allocator.compute_queue()),
      kernel_(std::move(kernel)),
      launching_(launching),
      routine_(routine),
      sizer_(max_launch_ms / 1000, launching.item_s * static_cast<double>(kernel_.group.area()),
             std::min<std::int64_t>(allocator.context().info.compute_units, launching.most_groups)),
      arena_(buffer_if_needed(allocator, launching.arena_bytes, "scratch")),
      counters_(buffer_if_needed(allocator, launching.counter_bytes, "counters")) {
  if (counters_.bytes > 0) {
    cl::Event cleared;
    queue_.enqueueFillBuffer(counters_.memory, cl_ulong{0}, 0, counters_.bytes, nullptr, &cleared);
    await(cleared);
  }
}

cl_uint SlicedKernel::set_workspace_arguments(cl_uint index) {
  if (launching_.scratch && launching_.scratch->where == graph::ScratchIn::local_memory) {
    kernel_.handle.setArg(index++,
                          cl::Local(launching_.scratch->item_bytes * kernel_.group.area()));
  } else if (arena_.bytes > 0) {
    kernel_.handle.setArg(index++, arena_.memory);
  }
  if (counters_.bytes > 0) {
    kernel_.handle.setArg(index++, counters_.memory);
    kernel_.handle.setArg(index++, static_cast<cl_int>(launching_.counter_copies));
  }
  return index;
}

void SlicedKernel::launch(Size items, cl_uint first_argument, const std::vector<cl::Event>& after,
                          const OnSlice& on_slice) {
  const Size grid{divide_up(items.width, kernel_.group.width),
                  divide_up(items.height, kernel_.group.height)};
  const std::int64_t total = grid.area();
  const std::int64_t stride = scattering_stride(grid);
  const cl_uint slice_argument = set_workspace_arguments(first_argument);
  kernel_.handle.setArg(slice_argument + 1, static_cast<cl_int>(grid.width));

  std::int64_t patches = sizer_.first_slice();
  for (std::int64_t first = 0; first < total;) {
    patches = std::min(patches, total - first);
    kernel_.handle.setArg(slice_argument, plan::int4(first, first + patches, total, stride));
    const cl::Event slice = kernel_.enqueue(
        queue_,
        {std::min(patches, launching_.most_groups) * kernel_.group.width, kernel_.group.height},
        after);
    queue_.flush();
    on_slice(slice, static_cast<double>(patches) / static_cast<double>(total));
    first += patches;
    if (first < total) {
      patches = sizer_.next_slice(patches, await_seconds(slice));
    }
  }
}

std::vector<std::uint64_t> SlicedKernel::read_counters() const {
  const graph::Counters& counters = routine_->counters;
  std::vector<std::uint64_t> all(counters.count());
  std::vector<std::uint64_t> copy(counters.count());
  for (std::int64_t offset = 0; offset < counters_.bytes; offset += counters.bytes()) {
    queue_.enqueueReadBuffer(counters_.memory, CL_TRUE, offset, counters.bytes(), copy.data());
    counters.join(all, copy);
  }
  return all;
}

}  // namespace millrace::device
