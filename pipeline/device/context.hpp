#pragma once

#include <string>
#include <utility>
#include <vector>

#include "device/catalogue.hpp"
#include "device/opencl.hpp"

// The types that device.hpp keeps opaque.
namespace millrace::device {

struct Context {
  Info info;
  cl::Device device;
  cl::Context context;

  /// In order, and timed.
  cl::CommandQueue new_queue() const { return {context, device, CL_QUEUE_PROFILING_ENABLE}; }
};

struct Programs {
  /// The program and the name of each kernel, by plan::Launch::kernel.
  std::vector<std::pair<cl::Program, std::string>> kernels;
};

}  // namespace millrace::device
