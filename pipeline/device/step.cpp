#include "device/step.hpp"

#include <utility>

namespace millrace::device {

std::string record_kernel(const Context& context, const cl::Kernel& kernel, Size group,
                          trace::Kernel facts, trace::Recorder* recorder) {
  if (recorder == nullptr) {
    return facts.name;
  }
  facts.group = group;
  facts.group_limit = context.group_limit(kernel);
  facts.local_bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(context.device));
  facts.private_bytes = static_cast<std::int64_t>(
      kernel.getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(context.device));
  return recorder->add_kernel(std::move(facts));
}

}  // namespace millrace::device
