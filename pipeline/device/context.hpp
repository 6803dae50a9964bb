#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/geometry.hpp"
#include "device/discovery.hpp"
#include "device/opencl.hpp"
#include "trace/recorder.hpp"

// The types that device.hpp keeps opaque.
namespace millrace::device {

struct Context {
  Info info;
  cl::Device device;
  cl::Context context;

  /// In order, and timed.
  cl::CommandQueue new_queue() const { return {context, device, CL_QUEUE_PROFILING_ENABLE}; }

  /// The most work-items that a work-group of the kernel may have.
  std::int64_t group_limit(const cl::Kernel& kernel) const {
    const std::size_t items = kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device);
    return std::min(info.max_work_group, static_cast<std::int64_t>(items));
  }

  /// As much of `wanted` as the device, each dimension and the kernel allow.
  Size allowed_group(const cl::Kernel& kernel, Size wanted) const {
    const auto sides = device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
    const std::int64_t items = group_limit(kernel);
    const std::int64_t width = std::min({wanted.width, static_cast<std::int64_t>(sides[0]), items});
    return {width, std::min({wanted.height, static_cast<std::int64_t>(sides[1]), items / width})};
  }
};

struct Programs {
  struct Kernel {
    cl::Program program;
    trace::Kernel facts;  ///< Its name, and what else is known before it is launched.
  };

  std::vector<Kernel> kernels;  ///< By codegen::Code::kernels.
};

}  // namespace millrace::device
