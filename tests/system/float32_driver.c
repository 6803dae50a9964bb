// This preloaded library makes every device say that it has no float64 arithmetic.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value,
                       size_t* bytes) {
  const __typeof__(&clGetDeviceInfo) real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
  const cl_int status = real(device, name, room, value, bytes);
  if (name == CL_DEVICE_DOUBLE_FP_CONFIG && value != NULL) {
    memset(value, 0, room);
  }
  return status;
}
