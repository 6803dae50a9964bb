// This preloaded library injects a fault into the PoCL device whose index is FAULT_DEVICE.
// FAULT is "status N" from launch FAULT_AFTER on, "signal N" at that launch, or "sleep N"
// milliseconds in each wait for a launch. FAULT_OTHERS may be such a sleep for the other devices.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static _Atomic int launches;

static int is_faulty(cl_command_queue queue) {
  cl_device_id device;
  cl_platform_id platform;
  cl_device_id all[8];
  REAL(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  REAL(clGetDeviceInfo)(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  REAL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 8, all, NULL);
  return device == all[atoi(getenv("FAULT_DEVICE"))];
}

// If FAULT_ONCE names a file, only the first task of a Slurm array `run` gets the signal. That task
// writes its ids to the file.
static int is_first_task(void) {
  if (getenv("FAULT_ONCE") == NULL) {
    return 1;
  }
  const int is_run = strcmp(getenv("SLURM_JOB_NAME"), "millrace-run") == 0;
  FILE* marker = is_run ? fopen(getenv("FAULT_ONCE"), "wx") : NULL;
  if (marker != NULL) {
    fprintf(marker, "%d %s_%s\n", getpid(), getenv("SLURM_ARRAY_JOB_ID"),
            getenv("SLURM_ARRAY_TASK_ID"));
    fclose(marker);
  }
  return marker != NULL;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* size, const size_t* group,
                              cl_uint count, const cl_event* awaited, cl_event* event) {
  const int late = is_faulty(queue) ? launches++ - atoi(getenv("FAULT_AFTER")) : -1;
  int number;
  if (late >= 0 && sscanf(getenv("FAULT"), "status %d", &number) == 1) {
    return number;
  }
  if (late == 0 && sscanf(getenv("FAULT"), "signal %d", &number) == 1 && is_first_task()) {
    kill(getpid(), number);
    usleep(300 * 1000);
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, size, group, count,
                                      awaited, event);
}

// A device that has lost its queue goes on failing.
cl_int clFinish(cl_command_queue queue) {
  const cl_int status = REAL(clFinish)(queue);
  const int is_lost = is_faulty(queue) && launches > atoi(getenv("FAULT_AFTER")) &&
                         strcmp(getenv("FAULT"), "status -36") == 0;
  return is_lost ? CL_INVALID_COMMAND_QUEUE : status;
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  cl_command_queue queue;
  cl_command_type type;
  int number;
  REAL(clGetEventInfo)(events[0], CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
  REAL(clGetEventInfo)(events[0], CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
  const char* fault = getenv(is_faulty(queue) ? "FAULT" : "FAULT_OTHERS");
  if (type == CL_COMMAND_NDRANGE_KERNEL && fault && sscanf(fault, "sleep %d", &number) == 1) {
    usleep(number * 1000);
  }
  return REAL(clWaitForEvents)(count, events);
}
