#pragma once

#include <vector>

#include "device/catalogue.hpp"
#include "device/opencl.hpp"
#include "trace/recording.hpp"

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
  struct Kernel {
    cl::Program program;
    trace::Kernel facts;  ///< Its name, and what else is known before it is launched.
  };

  std::vector<Kernel> kernels;  ///< By codegen::Code::kernels.
};

}  // namespace millrace::device
