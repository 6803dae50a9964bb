#include "device/measure_gauge.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "kernels/embedded.hpp"

namespace millrace::device {
namespace {

constexpr int timed_tries = 4;
constexpr std::int64_t gauge_item_bytes = sizeof(cl_uint4);
/// Pinning is slow, and copies reach their full rate well below this.
constexpr std::int64_t longest_copy_bytes = 64 * mib;

/// Pinned memory, mapped once and passed by pointer, as a run's host slots are.
class PinnedBlock {
 public:
  PinnedBlock(const Context& context, std::int64_t bytes)
      : queue_(context.new_queue()),
        buffer_(context.context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes),
        data_(queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes)) {
    std::fill_n(static_cast<std::byte*>(data_), bytes, std::byte{1});
  }
  PinnedBlock(const PinnedBlock&) = delete;
  PinnedBlock& operator=(const PinnedBlock&) = delete;
  ~PinnedBlock() {
    clEnqueueUnmapMemObject(queue_(), buffer_(), data_, 0, nullptr, nullptr);
    clFinish(queue_());
  }

  const cl::CommandQueue& queue() const { return queue_; }
  void* data() const { return data_; }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  void* data_;
};

double best_rate(std::int64_t bytes, const std::function<double()>& seconds_of_a_try) {
  double best = 0;
  for (int count = 0; count < timed_tries; ++count) {
    best = std::max(best, static_cast<double>(bytes) / std::max(seconds_of_a_try(), 1e-9));
  }
  return best;
}

/// By the host's clock, because events leave out a driver's own staging of ordinary memory.
double best_copy_rate(std::int64_t bytes, const std::function<void()>& copy) {
  return best_rate(bytes, [&] {
    const auto start = std::chrono::steady_clock::now();
    copy();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
}

}  // namespace

Gauge::Gauge(Device& device) : context_(device.context()) {
  const auto programs =
      device.compile({.programs = {{.text = std::string(kernels::embedded_source("measure"))}},
                      .kernels = {{.program = 0, .name = "measure"}}});
  in_words([&] {
    queue_ = context_.new_queue();
    kernel_ = cl::Kernel(programs->kernels.front().program, "measure");
    const Size group = context_.allowed_group(kernel_, {grain_bytes / gauge_item_bytes, 1});
    group_items_ = std::bit_floor(static_cast<std::size_t>(group.width));
  });
}

Rates Gauge::rates(std::int64_t buffer_bytes) {
  const cl::Buffer first = touched_buffer(buffer_bytes);
  const cl::Buffer second = touched_buffer(buffer_bytes);
  Rates rates = in_words(
      [&] { return copy_rates(first, second, std::min(buffer_bytes, longest_copy_bytes)); });
  rates.kernel = kernel_rate(first, second, buffer_bytes);
  return rates;
}

cl::Buffer Gauge::touched_buffer(std::int64_t bytes) const {
  return in_words([&] {
    cl::Buffer buffer(context_.context, CL_MEM_READ_WRITE, bytes);
    cl::Event filled;
    queue_.enqueueFillBuffer(buffer, cl_uint4{{1, 2, 3, 4}}, 0, bytes, nullptr, &filled);
    await(filled);
    return buffer;
  });
}

double Gauge::kernel_rate(const cl::Buffer& from, const cl::Buffer& to, std::int64_t bytes) {
  const auto launch_seconds = [&] {
    kernel_.setArg(0, from);
    kernel_.setArg(1, to);
    cl::Event event;
    queue_.enqueueNDRangeKernel(kernel_, cl::NullRange, cl::NDRange(bytes / gauge_item_bytes),
                                cl::NDRange(group_items_), nullptr, &event);
    await(event);
    return 1e-9 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                      event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
  };
  return in_words([&] { return best_rate(2 * bytes, launch_seconds); });
}

Rates Gauge::copy_rates(const cl::Buffer& to, const cl::Buffer& from, std::int64_t bytes) const {
  const PinnedBlock source(context_, bytes);
  const PinnedBlock target(context_, bytes);
  std::vector<std::byte> ordinary(bytes, std::byte{1});
  const auto up = [&](const void* data) { queue_.enqueueWriteBuffer(to, CL_TRUE, 0, bytes, data); };
  const auto down = [&](void* data) { queue_.enqueueReadBuffer(from, CL_TRUE, 0, bytes, data); };
  const auto both = [&] {
    // On the block's own queue, which is drained before the block goes.
    cl::Event uploaded;
    source.queue().enqueueWriteBuffer(to, CL_FALSE, 0, bytes, source.data(), nullptr, &uploaded);
    source.queue().flush();
    down(target.data());
    await(uploaded);
  };
  return {.pinned_up = best_copy_rate(bytes, [&] { up(source.data()); }),
          .pinned_down = best_copy_rate(bytes, [&] { down(target.data()); }),
          .pinned_both = best_copy_rate(2 * bytes, both),
          .ordinary_up = best_copy_rate(bytes, [&] { up(ordinary.data()); }),
          .ordinary_down = best_copy_rate(bytes, [&] { down(ordinary.data()); })};
}

}  // namespace millrace::device
