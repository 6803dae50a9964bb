// This preloaded library cuts OCL_ICD_FILENAMES at its first colon, in the environment itself, as
// Khronos' loader does.
#define CL_TARGET_OPENCL_VERSION 120
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  *strchrnul(getenv("OCL_ICD_FILENAMES"), ':') = '\0';
  return ((__typeof__(&clGetPlatformIDs))dlsym(RTLD_NEXT, __func__))(room, platforms, count);
}
