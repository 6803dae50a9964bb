#include <algorithm>
#include <array>
#include <string_view>

#include "core/error.hpp"
#include "device/device.hpp"
#include "device/opencl.hpp"

namespace millrace::device {
namespace {

struct Meaning {
  cl_int status;
  std::string_view name;
  std::string_view words;
  bool is_refusal = false;
};

#define NAMED(status) status, #status
constexpr std::array meanings{
    Meaning{NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE), "the device has too little free memory", true},
    Meaning{NAMED(CL_OUT_OF_RESOURCES), "the device ran out of resources, or was reset", true},
    Meaning{NAMED(CL_OUT_OF_HOST_MEMORY), "the driver ran out of the host's memory", true},
    Meaning{NAMED(CL_INVALID_BUFFER_SIZE), "a buffer is too large for the device", true},
    Meaning{NAMED(CL_MAP_FAILURE), "the driver could not map a buffer", true},
    Meaning{NAMED(CL_DEVICE_NOT_FOUND), "the device is gone"},
    Meaning{NAMED(CL_DEVICE_NOT_AVAILABLE), "the device is not available"},
    Meaning{NAMED(CL_COMPILER_NOT_AVAILABLE), "the driver has no compiler"},
    Meaning{NAMED(CL_PROFILING_INFO_NOT_AVAILABLE), "the driver did not time a command"},
    Meaning{NAMED(CL_BUILD_PROGRAM_FAILURE), "the driver could not compile the kernels"},
    Meaning{NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST), "a command failed on the device"},
    Meaning{NAMED(CL_INVALID_VALUE), "the driver rejected a value"},
    Meaning{NAMED(CL_INVALID_DEVICE), "the driver no longer knows the device"},
    Meaning{NAMED(CL_INVALID_CONTEXT), "the device's context was lost"},
    Meaning{NAMED(CL_INVALID_COMMAND_QUEUE), "the device's queue was lost, as after a fault"},
    Meaning{NAMED(CL_INVALID_MEM_OBJECT), "the driver rejected a buffer"},
    Meaning{NAMED(CL_INVALID_BUILD_OPTIONS), "the driver rejected the compiler's options"},
    Meaning{NAMED(CL_INVALID_PROGRAM_EXECUTABLE), "the kernels were not compiled for the device"},
    Meaning{NAMED(CL_INVALID_KERNEL_ARGS), "the driver rejected a kernel's arguments"},
    Meaning{NAMED(CL_INVALID_WORK_GROUP_SIZE), "the device rejected the size of a work-group"},
    Meaning{NAMED(CL_INVALID_OPERATION), "the driver rejected the operation"},
};
#undef NAMED

}  // namespace

void throw_status(cl_int status, const char* call) {
  const auto* meaning = std::ranges::find(meanings, status, &Meaning::status);
  if (meaning == meanings.end()) {
    fail(ErrorKind::device, "the device's driver failed (error {} in {})", status, call);
  }
  const std::string message = fmt::format("{} ({} in {})", meaning->words, meaning->name, call);
  if (meaning->is_refusal) {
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

}  // namespace millrace::device
