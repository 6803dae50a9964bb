// This preloaded library never finishes compiling a source that holds the word "stall_here", and
// writes its process's id to STALL_FILE. As in PoCL, that process launches nothing meanwhile.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static _Atomic int is_stalled;

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
  if (strstr(texts[0], "stall_here") != NULL) {
    is_stalled = 1;
    FILE* file = fopen(getenv("STALL_FILE"), "w");
    fprintf(file, "%d", getpid());
    fclose(file);
    while (1) {
      pause();
    }
  }
  return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* size, const size_t* group,
                              cl_uint count, const cl_event* awaited, cl_event* event) {
  while (is_stalled) {
    pause();
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, size, group, count,
                                      awaited, event);
}
