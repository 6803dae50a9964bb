// This preloaded library gives wrong results with no error: on devices whose name starts with
// WRONG_DEVICE, the kernel named WRONG_KERNEL does nothing. It also appends the name of each
// launched kernel to the file LAUNCHES.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* size, const size_t* group,
                              cl_uint count, const cl_event* awaited, cl_event* event) {
  cl_device_id device;
  char device_name[256];
  char kernel_name[256];
  REAL(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  REAL(clGetDeviceInfo)(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL);
  REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof kernel_name, kernel_name, NULL);
  FILE* launches = fopen(getenv("LAUNCHES"), "a");
  fprintf(launches, "%s\n", kernel_name);
  fclose(launches);
  if (strstr(device_name, getenv("WRONG_DEVICE")) == device_name &&
      strcmp(kernel_name, getenv("WRONG_KERNEL")) == 0) {
    return REAL(clEnqueueMarkerWithWaitList)(queue, count, awaited, event);
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, size, group, count,
                                      awaited, event);
}
