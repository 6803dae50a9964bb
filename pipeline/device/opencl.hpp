#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "device/discovery.hpp"
#include "trace/recorder.hpp"

// Thin helpers over OpenCL. Other folders include no header that includes this one, and never see
// a cl::Error: each entry point of this folder calls translate_errors().
namespace millrace::device {

/// Throws OutOfDeviceMemory if `status` means that memory ran out, and otherwise ErrorKind::device.
[[noreturn]] void throw_status(cl_int status, const char* call);

/// Calls `action`, and rethrows any cl::Error as an Error with a readable message.
template <typename Action>
auto translate_errors(const Action& action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    throw_status(error.err(), error.what());
  }
}

/// Waits for a command, and throws its execution status if it failed. A null event is complete.
void await(const cl::Event& event);

/// Sleeps until a flushed command has ended. NVIDIA's driver spins a core in await(), which is
/// quicker to notice the end, but starves the other threads if several wait.
void sleep_until_ended(const cl::Event& event);

/// Waits for a command, and returns how long the device took to execute it.
double await_seconds(const cl::Event& event);

/// The devices of all platforms, in the order of list_devices().
std::vector<cl::Device> all_devices();

/// An in-order queue whose destructor waits for its commands.
struct DrainedQueue {
  explicit DrainedQueue(cl::CommandQueue commands) : queue(std::move(commands)) {}
  DrainedQueue(const DrainedQueue&) = delete;
  DrainedQueue& operator=(const DrainedQueue&) = delete;
  ~DrainedQueue() { clFinish(queue()); }

  cl::CommandQueue queue;
};

/// The event of an enqueued command, with the label that its span gets in the trace.
struct TracedEvent {
  trace::Activity activity;
  cl::Event event;
};

/// A kernel function in a built program. Passes share it, and each makes a Kernel of its own.
struct CompiledKernel {
  cl::Program program;
  trace::Kernel properties;  ///< Its name, and what the generator and the build log said of it.
};

class LaunchOrder;

/// A kernel object with the size of its work-groups.
// NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
struct Kernel {
  std::string name;
  cl::Kernel handle;
  Size group;
  std::string trace_name;  ///< Differs from `name` if the trace has another kernel of that name.
  cl_program program = nullptr;
  LaunchOrder* order = nullptr;  ///< The context's, if it has one.

  /// Launches a whole number of work-groups, once the commands `after` have ended.
  cl::Event enqueue(const cl::CommandQueue& queue, Size items,
                    const std::vector<cl::Event>& after = {}) const;
  /// Does the same without consulting `order`.
  cl::Event enqueue_unordered(const cl::CommandQueue& queue, Size items,
                              const std::vector<cl::Event>& after) const;
};

/// An OpenCL context on one device.
struct Context {
  Info info;
  cl::Device device;
  cl::Context handle;
  std::shared_ptr<LaunchOrder> launch_order;  ///< Null unless the driver needs one.

  /// Creates an in-order queue with profiling enabled.
  cl::CommandQueue new_queue() const { return {handle, device, CL_QUEUE_PROFILING_ENABLE}; }

  /// Creates a kernel object, whose work-group is as much of `wanted_group` as the device and the
  /// kernel allow. The kernel is added to the trace if there is a recorder.
  Kernel new_kernel(const CompiledKernel& compiled, Size wanted_group,
                    trace::Recorder* recorder = nullptr) const;
};

/// Calls `action` unless `failure` is already set, and stores any exception there.
template <typename Action>
void try_unless_failed(std::exception_ptr& failure, const Action& action) {
  try {
    if (!failure) {
      translate_errors(action);
    }
  } catch (...) {
    failure = std::current_exception();
  }
}

}  // namespace millrace::device
