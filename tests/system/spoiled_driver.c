// This preloaded library acts like a GPU's driver after a kernel's fault: once a launch has found
// the file that FAULT_FILE names, every command of that process fails.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static _Atomic int is_spoiled;

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* size, const size_t* group,
                              cl_uint count, const cl_event* awaited, cl_event* event) {
  is_spoiled |= unlink(getenv("FAULT_FILE")) == 0;
  return is_spoiled ? CL_INVALID_COMMAND_QUEUE
                    : REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, size, group,
                                                   count, awaited, event);
}

cl_int clFinish(cl_command_queue queue) {
  const cl_int status = REAL(clFinish)(queue);
  return is_spoiled ? CL_INVALID_COMMAND_QUEUE : status;
}
