#include "device/sliced_kernel.hpp"

#include <algorithm>
#include <utility>

#include "plan/commands.hpp"

namespace millrace::device {
namespace {

Buffer buffer_if_needed(const Allocator& allocator, std::int64_t bytes, const std::string& owner) {
  return bytes == 0 ? Buffer{} : std::move(allocator.on_device({bytes}, owner).front());
}

double seconds_of(const cl::Event& event) {
  await(event);
  const cl_ulong start_ns = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
  const cl_ulong end_ns = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
  return 1e-9 * static_cast<double>(std::max(end_ns, start_ns) - start_ns);
}

}  // namespace

SlicedKernel::SlicedKernel(const Allocator& allocator, cl::Kernel kernel, Size group,
                           const plan::Launching& launching, const graph::Routine* routine,
                           double max_launch_ms)
    : queue_(allocator.queue),
      kernel_(std::move(kernel)),
      group_(group),
      launching_(launching),
      routine_(routine),
      pacer_(max_launch_ms / 1000, launching.item_s * static_cast<double>(group.area()),
             std::min<std::int64_t>(allocator.context.info.compute_units, launching.most_groups)),
      arena_(buffer_if_needed(allocator, launching.arena_bytes, "scratch")),
      counters_(buffer_if_needed(allocator, launching.counter_bytes, "counters")) {
  if (counters_.bytes > 0) {
    cl::Event cleared;
    queue_.enqueueFillBuffer(counters_.memory, cl_ulong{0}, 0, counters_.bytes, nullptr, &cleared);
    await(cleared);
  }
}

cl_uint SlicedKernel::bind_workspace(cl_uint index) {
  if (launching_.scratch && launching_.scratch->where == graph::ScratchIn::local_memory) {
    kernel_.setArg(index++, cl::Local(launching_.scratch->item_bytes * group_.area()));
  } else if (arena_.bytes > 0) {
    kernel_.setArg(index++, arena_.memory);
  }
  if (counters_.bytes > 0) {
    kernel_.setArg(index++, counters_.memory);
    kernel_.setArg(index++, static_cast<cl_int>(launching_.counter_copies));
  }
  return index;
}

void SlicedKernel::launch(Size items, cl_uint first_argument, const std::vector<cl::Event>& after,
                          const OnSlice& on_slice) {
  const Size patches{divide_up(items.width, group_.width), divide_up(items.height, group_.height)};
  const std::int64_t all_turns = patches.area();
  const std::int64_t stride = scattering_stride(patches);
  const cl_uint turns_argument = bind_workspace(first_argument);
  kernel_.setArg(turns_argument + 1, static_cast<cl_int>(patches.width));

  std::int64_t turns = pacer_.first_slice();
  for (std::int64_t first = 0; first < all_turns;) {
    turns = std::min(turns, all_turns - first);
    kernel_.setArg(turns_argument, plan::int4(first, first + turns, all_turns, stride));
    const cl::NDRange range(std::min(turns, launching_.most_groups) * group_.width, group_.height);
    cl::Event slice;
    queue_.enqueueNDRangeKernel(kernel_, cl::NullRange, range,
                                cl::NDRange(group_.width, group_.height), &after, &slice);
    queue_.flush();
    on_slice(slice, static_cast<double>(turns) / static_cast<double>(all_turns));
    first += turns;
    if (first < all_turns) {
      turns = pacer_.next_slice(turns, seconds_of(slice));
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
