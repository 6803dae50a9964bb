#include "opencl_spy.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "device/opencl.hpp"

namespace millrace::test {
namespace {

static_assert(OpenClSpy::no_memory == CL_MEM_OBJECT_ALLOCATION_FAILURE);
static_assert(OpenClSpy::lost_queue == CL_INVALID_COMMAND_QUEUE);

struct LiveBuffer {
  std::int64_t bytes = 0;
  int references = 1;
};

// OpenCL's functions take no pointer of ours, so this is global.
struct {
  std::mutex mutex;
  OpenClSpy::Behaviour behaviour;
  OpenClSpy::Counts counts;
  std::map<cl_mem, LiveBuffer> buffers;
} spy_state;

cl_int status_of(std::string_view name, std::size_t new_bytes = 0) {
  const std::scoped_lock lock(spy_state.mutex);
  const OpenClSpy::Call call{name, spy_state.counts.calls++,
                             spy_state.counts.live_bytes + static_cast<std::int64_t>(new_bytes)};
  return spy_state.behaviour.status ? spy_state.behaviour.status(call) : CL_SUCCESS;
}

void count_buffer(cl_mem buffer, std::size_t size) {
  const std::scoped_lock lock(spy_state.mutex);
  const auto bytes = static_cast<std::int64_t>(size);
  OpenClSpy::Counts& counts = spy_state.counts;
  spy_state.buffers[buffer] = {bytes};
  counts.live_bytes += bytes;
  counts.peak_bytes = std::max(counts.peak_bytes, counts.live_bytes);
  counts.largest_bytes = std::max(counts.largest_bytes, bytes);
}

void count_download(std::size_t size) {
  const std::scoped_lock lock(spy_state.mutex);
  spy_state.counts.downloaded_bytes += static_cast<std::int64_t>(size);
}

void count_reference(cl_mem buffer, int change) {
  const std::scoped_lock lock(spy_state.mutex);
  LiveBuffer& live = spy_state.buffers.at(buffer);
  live.references += change;
  if (live.references == 0) {
    spy_state.counts.live_bytes -= live.bytes;
    spy_state.buffers.erase(buffer);
  }
}

}  // namespace

OpenClSpy::OpenClSpy(Behaviour behaviour) {
  spy_state.behaviour = std::move(behaviour);
  spy_state.counts = {.live_bytes = spy_state.counts.live_bytes};
}

OpenClSpy::~OpenClSpy() {
  spy_state.behaviour = {};
}

OpenClSpy::Counts OpenClSpy::counts() {
  const std::scoped_lock lock(spy_state.mutex);
  return spy_state.counts;
}

}  // namespace millrace::test

// The linker prefers these to the library's, which REAL finds.
#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))
#define UNLESS_FAILED(function, ...)                          \
  const cl_int status = millrace::test::status_of(#function); \
  return status != CL_SUCCESS ? status : REAL(function)(__VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* true_size) {
  const cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, true_size);
  if (millrace::test::spy_state.behaviour.as_gpu && value != nullptr) {
    if (name == CL_DEVICE_TYPE) {
      *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
    } else if (name == CL_DEVICE_HOST_UNIFIED_MEMORY) {
      *static_cast<cl_bool*>(value) = CL_FALSE;
    }
  }
  return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  *status = millrace::test::status_of("clCreateBuffer", size);
  if (*status != CL_SUCCESS) {
    return nullptr;
  }
  cl_mem buffer = REAL(clCreateBuffer)(context, flags, size, host, status);
  millrace::test::count_buffer(buffer, size);
  return buffer;
}

cl_int clRetainMemObject(cl_mem buffer) {
  millrace::test::count_reference(buffer, 1);
  return REAL(clRetainMemObject)(buffer);
}

cl_int clReleaseMemObject(cl_mem buffer) {
  millrace::test::count_reference(buffer, -1);
  return REAL(clReleaseMemObject)(buffer);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint waits,
                           const cl_event* after, cl_event* event) {
  static constexpr cl_ulong all_ones = ~cl_ulong{0};
  // A buffer is first touched in bytes. What must be zero is filled in words.
  const bool poisons = millrace::test::spy_state.behaviour.poison && pattern_size == 1;
  UNLESS_FAILED(clEnqueueFillBuffer, queue, buffer, poisons ? &all_ones : pattern, pattern_size,
                offset, size, waits, after, event);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                         cl_map_flags flags, size_t offset, size_t size, cl_uint waits,
                         const cl_event* after, cl_event* event, cl_int* status) {
  *status = millrace::test::status_of("clEnqueueMapBuffer");
  if (*status != CL_SUCCESS) {
    return nullptr;
  }
  return REAL(clEnqueueMapBuffer)(queue, buffer, blocking, flags, offset, size, waits, after, event,
                                  status);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void* host, cl_uint waits, const cl_event* after,
                            cl_event* event) {
  UNLESS_FAILED(clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, host, waits, after,
                event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void* host, cl_uint waits, const cl_event* after,
                           cl_event* event) {
  millrace::test::count_download(size);
  UNLESS_FAILED(clEnqueueReadBuffer, queue, buffer, blocking, offset, size, host, waits, after,
                event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* items, const size_t* group,
                              cl_uint waits, const cl_event* after, cl_event* event) {
  UNLESS_FAILED(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, items, group, waits,
                after, event);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#undef UNLESS_FAILED
#undef REAL
