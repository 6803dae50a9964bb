#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "device/buffers.hpp"

namespace millrace::device {

/// Launches the kernels of a codec on the compute queue. It is for one thread at a time.
class CodecKernels {
 public:
  /// `group_items` overrides the size of the work-groups, within the device's limits. No result
  /// depends on it.
  CodecKernels(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
               trace::Recorder* recorder, std::optional<std::int64_t> group_items);

  const std::vector<Kernel>& all() const { return kernels_; }
  bool has(std::string_view name) const;
  const cl::CommandQueue& queue() const { return queue_; }

  /// Launches rows of work-groups. An argument is a Buffer, four integers or one.
  template <typename... Arguments>
  TracedEvent launch_groups(const trace::Activity& activity, Size groups,
                            const Arguments&... arguments) {
    Kernel& kernel = find(activity.name);
    cl_uint index = 0;
    (set_argument(kernel, index++, arguments), ...);
    return enqueue(kernel, activity, groups);
  }

  /// Launches rows of at least `items.width` work-items.
  template <typename... Arguments>
  TracedEvent launch_items(const trace::Activity& activity, Size items,
                           const Arguments&... arguments) {
    const Size groups{divide_up(items.width, find(activity.name).group.width), items.height};
    return launch_groups(activity, groups, arguments...);
  }

 private:
  template <typename Argument>
  static void set_argument(Kernel& kernel, cl_uint index, const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Buffer>) {
      kernel.handle.setArg(index, argument.memory);
    } else if constexpr (std::is_scalar_v<Argument>) {
      kernel.handle.setArg(index, static_cast<cl_int>(argument));
    } else {
      kernel.handle.setArg(index, argument);
    }
  }

  Kernel& find(std::string_view name);
  TracedEvent enqueue(const Kernel& kernel, trace::Activity activity, Size groups);

  cl::CommandQueue queue_;
  std::vector<Kernel> kernels_;
};

}  // namespace millrace::device
