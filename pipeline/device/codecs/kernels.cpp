#include "device/codecs/kernels.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "plan/encoding.hpp"

namespace millrace::device {

CodecKernels::CodecKernels(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
                           trace::Recorder* recorder, std::optional<std::int64_t> group_items)
    : queue_(allocator.compute_queue()) {
  // A CPU runs a group's work-items one after the other, so more than one would only add work.
  const Context& context = allocator.context();
  const std::int64_t default_items = context.info.type == "cpu" ? 1 : plan::most_codec_items;
  const Size group{std::min(group_items.value_or(default_items), plan::most_codec_items), 1};
  for (const CompiledKernel& kernel : compiled) {
    kernels_.push_back(context.new_kernel(kernel, group, recorder));
  }
}

bool CodecKernels::has(std::string_view name) const {
  return std::ranges::find(kernels_, name, &Kernel::name) != kernels_.end();
}

Kernel& CodecKernels::find(std::string_view name) {
  ensure(has(name), "a codec has the kernel that it launches");
  return *std::ranges::find(kernels_, name, &Kernel::name);
}

TracedEvent CodecKernels::enqueue(const Kernel& kernel, trace::Activity activity, Size groups) {
  activity.name = kernel.trace_name;
  return {activity, kernel.enqueue(queue_, {groups.width * kernel.group.width, groups.height})};
}

}  // namespace millrace::device
