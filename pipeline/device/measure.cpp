#include "device/measure.hpp"
#include <algorithm>
#include <bit>
#include <chrono>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>
#include "core/error.hpp"
#include "core/units.hpp"
#include "device/device.hpp"
#include "device/opencl.hpp"
#include "kernels/embedded.hpp"
#include "memory/machine.hpp"

namespace millrace::device {
namespace {

/// Every buffer's size is a multiple of this, so that it holds whole work-groups.
constexpr std::int64_t grain_bytes = 4096;
/// The most buffers that Benchmark::rates() holds at once.
constexpr std::int64_t rate_buffers = 4;
constexpr int timed_tries = 4;
constexpr std::int64_t benchmark_item_bytes = sizeof(cl_uint4);
/// Pinning is slow, and copies reach their full rate well below this.
constexpr std::int64_t longest_copy_bytes = 64 * mib;

/// Pinned memory, mapped once and passed by pointer, as a run's host slots are.
class PinnedMemory {
 public:
  PinnedMemory(const Context& context, std::int64_t bytes)
      : queue_(context.new_queue()),
        buffer_(context.handle, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes),
        data_(queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes)) {
    std::fill_n(static_cast<std::byte*>(data_), bytes, std::byte{1});
  }
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;
  ~PinnedMemory() {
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

double best_rate(std::int64_t bytes, const std::function<double()>& time_one_try) {
  double best = 0;
  for (int count = 0; count < timed_tries; ++count) {
    best = std::max(best, static_cast<double>(bytes) / std::max(time_one_try(), 1e-9));
  }
  return best;
}

/// Uses the host's clock, because an event's times leave out the driver's staging of pageable
/// memory.
double best_copy_rate(std::int64_t bytes, const std::function<void()>& copy) {
  return best_rate(bytes, [&] {
    const auto start = std::chrono::steady_clock::now();
    copy();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
}

/// Times copies and a kernel on one device. Its calls throw OutOfDeviceMemory if memory runs out.
class Benchmark {
 public:
  explicit Benchmark(Device& device) : context_(device.context()) {
    const auto compiled =
        device.compile({.programs = {{.text = std::string(kernels::embedded_source("measure"))}},
                        .kernels = {{.program = 0, .name = "measure"}}});
    translate_errors([&] {
      queue_ = context_.new_queue();
      kernel_ = context_.new_kernel(compiled.front(), {grain_bytes / benchmark_item_bytes, 1});
    });
  }

  Rates rates(std::int64_t buffer_bytes) {
    const cl::Buffer first = filled_buffer(buffer_bytes);
    const cl::Buffer second = filled_buffer(buffer_bytes);
    Rates rates = translate_errors(
        [&] { return copy_rates(first, second, std::min(buffer_bytes, longest_copy_bytes)); });
    rates.kernel = kernel_rate(first, second, buffer_bytes);
    return rates;
  }

  /// Allocates a buffer and writes every byte, since a driver may reserve nothing until then.
  cl::Buffer filled_buffer(std::int64_t bytes) const {
    return translate_errors([&] {
      cl::Buffer buffer(context_.handle, CL_MEM_READ_WRITE, bytes);
      cl::Event filled;
      queue_.enqueueFillBuffer(buffer, cl_uint4{{1, 2, 3, 4}}, 0, bytes, nullptr, &filled);
      await(filled);
      return buffer;
    });
  }

  /// Returns the bytes per second that a kernel reads from `from` plus those it writes to `to`.
  double kernel_rate(const cl::Buffer& from, const cl::Buffer& to, std::int64_t bytes) {
    const auto time_launch = [&] {
      kernel_.handle.setArg(0, from);
      kernel_.handle.setArg(1, to);
      cl::Event event;
      queue_.enqueueNDRangeKernel(kernel_.handle, cl::NullRange, bytes / benchmark_item_bytes,
                                  std::bit_floor<std::size_t>(kernel_.group.width), nullptr,
                                  &event);
      return await_seconds(event);
    };
    return translate_errors([&] { return best_rate(2 * bytes, time_launch); });
  }

 private:
  Rates copy_rates(const cl::Buffer& to, const cl::Buffer& from, std::int64_t bytes) const {
    const PinnedMemory source(context_, bytes);
    const PinnedMemory target(context_, bytes);
    std::vector<std::byte> ordinary(bytes, std::byte{1});
    const auto up = [&](const void* data) {
      queue_.enqueueWriteBuffer(to, CL_TRUE, 0, bytes, data);
    };
    const auto down = [&](void* data) { queue_.enqueueReadBuffer(from, CL_TRUE, 0, bytes, data); };
    const auto both = [&] {
      // The upload uses the pinned memory's own queue, which is drained before that is freed.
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

  const Context& context_;
  cl::CommandQueue queue_;
  Kernel kernel_;
};

/// A buffer this large exceeds any cache, and takes long enough to hide the cost of starting a
/// command.
constexpr std::int64_t rate_buffer_bytes = 256 * mib;
constexpr std::int64_t min_retry_bytes = 16 * mib;
constexpr std::int64_t buffers_in_bound = 128;

bool shares_host_memory(const Info& info) {
  return info.unified_memory || info.type == "cpu";
}

std::int64_t whole_grains(std::int64_t bytes) {
  return bytes / grain_bytes * grain_bytes;
}

/// Measures the rates, and retries with smaller buffers if the device is nearly full.
Rates rates_within(Benchmark& benchmark, std::int64_t buffer_bytes) {
  try {
    return benchmark.rates(whole_grains(buffer_bytes));
  } catch (const OutOfDeviceMemory&) {
    if (buffer_bytes < min_retry_bytes) {
      throw;
    }
  }
  return rates_within(benchmark, buffer_bytes / 2);
}

/// Allocates buffers until they reach the bound, start to spill, or fail even at a small size.
Capacity measure_capacity(Benchmark& benchmark, const Info& info, std::int64_t bound_bytes,
                          const Rates& rates) {
  std::vector<cl::Buffer> held;
  std::vector<BufferProbe> probes;
  std::int64_t held_bytes = 0;
  std::int64_t step_bytes =
      std::min(std::max(bound_bytes / buffers_in_bound, 64 * mib), info.max_alloc_bytes);
  while (const std::int64_t bytes = whole_grains(std::min(step_bytes, bound_bytes - held_bytes))) {
    try {
      const std::int64_t host_bytes = memory::available_bytes();
      held.push_back(benchmark.filled_buffer(bytes));
      if (!shares_host_memory(info)) {
        probes.push_back({.bytes = bytes,
                          .bytes_per_s = benchmark.kernel_rate(held.back(), held.back(), bytes),
                          .host_lost_bytes = host_bytes - memory::available_bytes()});
      }
      held_bytes += bytes;
    } catch (const OutOfDeviceMemory&) {
      if (bytes <= min_retry_bytes) {
        return {held_bytes, bound_bytes, Capacity::End::out_of_memory};
      }
      step_bytes = bytes / 2;
    }
    if (const std::optional<std::int64_t> kept = bytes_before_spill(probes, rates)) {
      return {*kept, bound_bytes, Capacity::End::spill};
    }
  }
  return {held_bytes, bound_bytes, Capacity::End::bound};
}

/// Fewer suspicious probes in a row may just be another program using the device or the host.
constexpr int probes_to_confirm_spill = 3;

bool looks_spilled(const BufferProbe& probe, const Rates& rates) {
  // A kernel is slow on any small buffer, but as slow as the bus only on a buffer on the host.
  const bool is_behind_bus =
      probe.bytes_per_s < rates.kernel / 3 && probe.bytes_per_s < rates.pinned_both * 1.5;
  const bool cost_the_host = probe.host_lost_bytes > probe.bytes / 4 * 3;
  return is_behind_bus || cost_the_host;
}

}  // namespace

Measurement measure(const Info& info, std::optional<std::int64_t> cap_bytes) {
  const std::int64_t host_free_bytes = std::min(memory::available_bytes(), memory::machine_bytes());
  const std::int64_t bound_bytes =
      whole_grains(std::min(safe_bound_bytes(info, host_free_bytes),
                            cap_bytes.value_or(std::numeric_limits<std::int64_t>::max())));
  constexpr std::int64_t least_bytes = rate_buffers * grain_bytes;
  if (bound_bytes < least_bytes) {
    fail(ErrorKind::budget, "measuring {} needs a --device-memory of at least {}", info.name,
         format_bytes(least_bytes));
  }
  Device device(info);
  Benchmark benchmark(device);
  const Rates rates = rates_within(
      benchmark, std::min({rate_buffer_bytes, bound_bytes / rate_buffers, info.max_alloc_bytes}));
  return {rates, measure_capacity(benchmark, info, bound_bytes, rates)};
}

std::int64_t safe_bound_bytes(const Info& info, std::int64_t host_free_bytes) {
  if (!shares_host_memory(info)) {
    return info.memory_bytes;
  }
  // Page faults on the host are slow, so a larger bound would take too long.
  return std::min({info.memory_bytes, host_free_bytes / 4, 2 * gib});
}

std::optional<std::int64_t> bytes_before_spill(std::span<const BufferProbe> probes,
                                               const Rates& rates) {
  std::int64_t bytes = 0;
  std::int64_t unspilled_bytes = 0;
  int suspects = 0;
  for (const BufferProbe& probe : probes) {
    bytes += probe.bytes;
    if (looks_spilled(probe, rates)) {
      ++suspects;
    } else {
      suspects = 0;
      unspilled_bytes = bytes;
    }
  }
  return suspects >= probes_to_confirm_spill ? std::optional(unspilled_bytes) : std::nullopt;
}

}  // namespace millrace::device
