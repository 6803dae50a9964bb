#include "device/opencl.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>
#include <thread>

#include "core/error.hpp"
#include "device/device.hpp"
#include "device/launch_order.hpp"

namespace millrace::device {
namespace {

struct StatusText {
  cl_int status;
  std::string_view name;
  std::string_view description;
  bool is_out_of_memory = false;
};

#define NAMED(status) status, #status
constexpr std::array status_texts{
    StatusText{NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE), "the device has too little free memory",
               true},
    StatusText{NAMED(CL_OUT_OF_RESOURCES), "the device ran out of resources, or was reset", true},
    StatusText{NAMED(CL_OUT_OF_HOST_MEMORY), "the driver ran out of the host's memory", true},
    StatusText{NAMED(CL_INVALID_BUFFER_SIZE), "a buffer is too large for the device", true},
    StatusText{NAMED(CL_MAP_FAILURE), "the driver could not map a buffer", true},
    StatusText{NAMED(CL_DEVICE_NOT_FOUND), "the device is gone"},
    StatusText{NAMED(CL_DEVICE_NOT_AVAILABLE), "the device is not available"},
    StatusText{NAMED(CL_COMPILER_NOT_AVAILABLE), "the driver has no compiler"},
    StatusText{NAMED(CL_PROFILING_INFO_NOT_AVAILABLE), "the driver did not time a command"},
    StatusText{NAMED(CL_BUILD_PROGRAM_FAILURE), "the driver could not compile the kernels"},
    StatusText{NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
               "a command failed on the device"},
    StatusText{NAMED(CL_INVALID_VALUE), "the driver rejected a value"},
    StatusText{NAMED(CL_INVALID_DEVICE), "the driver no longer knows the device"},
    StatusText{NAMED(CL_INVALID_CONTEXT), "the device's context was lost"},
    StatusText{NAMED(CL_INVALID_COMMAND_QUEUE), "the device's queue was lost, as after a fault"},
    StatusText{NAMED(CL_INVALID_MEM_OBJECT), "the driver rejected a buffer"},
    StatusText{NAMED(CL_INVALID_BUILD_OPTIONS), "the driver rejected the compiler's options"},
    StatusText{NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
               "the kernels were not compiled for the device"},
    StatusText{NAMED(CL_INVALID_KERNEL_ARGS), "the driver rejected a kernel's arguments"},
    StatusText{NAMED(CL_INVALID_WORK_GROUP_SIZE), "the device rejected the size of a work-group"},
    StatusText{NAMED(CL_INVALID_OPERATION), "the driver rejected the operation"},
};
#undef NAMED

}  // namespace

void throw_status(cl_int status, const char* call) {
  const auto* text = std::ranges::find(status_texts, status, &StatusText::status);
  if (text == status_texts.end()) {
    fail(ErrorKind::device, "the device's driver failed (error {} in {})", status, call);
  }
  const std::string message = fmt::format("{} ({} in {})", text->description, text->name, call);
  if (text->is_out_of_memory) {
    throw OutOfDeviceMemory(message);
  }
  throw Error(ErrorKind::device, message);
}

void await(const cl::Event& event) {
  const cl_int waited = event() == nullptr ? CL_SUCCESS : clWaitForEvents(1, &event());
  if (waited != CL_SUCCESS) {
    const cl_int status = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
    throw_status(status < 0 ? status : waited, "clWaitForEvents");
  }
}

void sleep_until_ended(const cl::Event& event) {
  while (event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

double await_seconds(const cl::Event& event) {
  await(event);
  const cl_ulong start_ns = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
  const cl_ulong end_ns = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
  return 1e-9 * static_cast<double>(std::max(end_ns, start_ns) - start_ns);
}

cl::Event Kernel::enqueue(const cl::CommandQueue& queue, Size items,
                          const std::vector<cl::Event>& after) const {
  return order != nullptr ? order->enqueue(queue, *this, items, after)
                          : enqueue_unordered(queue, items, after);
}

cl::Event Kernel::enqueue_unordered(const cl::CommandQueue& queue, Size items,
                                    const std::vector<cl::Event>& after) const {
  cl::Event event;
  queue.enqueueNDRangeKernel(handle, cl::NullRange, cl::NDRange(items.width, items.height),
                             cl::NDRange(group.width, group.height), &after, &event);
  return event;
}

Kernel Context::new_kernel(const CompiledKernel& compiled, Size wanted_group,
                           trace::Recorder* recorder) const {
  trace::Kernel properties = compiled.properties;
  const cl::Kernel kernel(compiled.program, properties.name.c_str());
  const std::int64_t max_items = std::min(
      info.max_work_group,
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device)));
  const auto max_sides = device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
  Size group = smaller(wanted_group, {static_cast<std::int64_t>(max_sides[0]),
                                      static_cast<std::int64_t>(max_sides[1])});
  group.width = std::min(group.width, max_items);
  group.height = std::min(group.height, max_items / group.width);
  if (recorder == nullptr) {
    return {properties.name,   kernel, group, properties.name, compiled.program.get(),
            launch_order.get()};
  }
  properties.group = group;
  properties.group_limit = max_items;
  properties.local_bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device));
  properties.private_bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(device));
  return {
      properties.name,   kernel, group, recorder->add_kernel(properties), compiled.program.get(),
      launch_order.get()};
}

}  // namespace millrace::device
