#include "device/launch_order.hpp"

#include <algorithm>
#include <utility>

namespace millrace::device {

cl::Event LaunchOrder::enqueue(const cl::CommandQueue& queue, const Kernel& kernel, Size items,
                               std::vector<cl::Event> after) {
  Launch launch{kernel.program, kernel.name, kernel.group, std::max(items.width, items.height)};
  const auto is_same_kernel = [&](const Launch& other) {
    return other.program == launch.program && other.name == launch.name &&
           other.group == launch.group;
  };
  const std::scoped_lock lock(mutex_);
  std::erase_if(unfinished_, [](const Launch& other) {
    return other.event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE;
  });
  launch.runs_alone = std::ranges::none_of(unfinished_, [&](const Launch& other) {
    return is_same_kernel(other) && other.longest_side >= launch.longest_side;
  });
  for (const Launch& other : unfinished_) {
    if (is_same_kernel(other) && (launch.runs_alone || other.runs_alone)) {
      after.push_back(other.event);
    }
  }
  launch.event = kernel.enqueue_unordered(queue, items, after);
  // Another queue may wait for this launch.
  queue.flush();
  return unfinished_.emplace_back(std::move(launch)).event;
}

}  // namespace millrace::device
