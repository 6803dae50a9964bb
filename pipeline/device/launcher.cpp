#include "device/launcher.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::device {
namespace {

/// Within the limits of the device, of each dimension and of the kernel.
Size group_size(const Context& context, const cl::Kernel& kernel) {
  if (context.info.type == "cpu") {
    return {1, 1};  // An item is already a loop over vectors.
  }
  const auto sides = context.device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
  const std::size_t items = std::min<std::size_t>(
      256, kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context.device));
  const auto width = std::min({std::size_t{64}, sides[0], items});
  return {static_cast<std::int64_t>(width),
          static_cast<std::int64_t>(std::min(items / width, sides[1]))};
}

std::array<std::size_t, 3> triple(std::int64_t x, std::int64_t y, std::size_t z) {
  return {static_cast<std::size_t>(x), static_cast<std::size_t>(y), z};
}

}  // namespace

Launcher::Launcher(const Allocator& allocator, const Programs& programs,
                   const plan::Buffers& buffers)
    : queue_(allocator.queue), scratch_(allocator.on_device(buffers.scratch, "scratch")) {
  for (const auto& [program, name] : programs.kernels) {
    const cl::Kernel kernel(program, name.c_str());
    kernels_.push_back({kernel, group_size(allocator.context, kernel)});
  }
}

void Launcher::enqueue(const plan::Commands& commands, const Slot& slot,
                       std::vector<cl::Event> after, std::vector<Step>& steps) {
  for (const plan::Launch& each : commands.launches) {
    steps.push_back({Lane::compute, launch(each, slot, std::exchange(after, {}))});
  }
  for (const plan::Copy& each : commands.copies) {
    steps.push_back({Lane::compute, copy(each, slot, std::exchange(after, {}))});
  }
}

cl::Event Launcher::launch(const plan::Launch& launch, const Slot& slot,
                           const std::vector<cl::Event>& after) {
  auto& [kernel, group] = kernels_[launch.kernel];
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    const plan::KernelArgument& argument = launch.arguments[index];
    if (const auto* id = std::get_if<plan::BufferId>(&argument)) {
      kernel.setArg(index, buffer(*id, slot).memory);
    } else if (const auto* four = std::get_if<plan::Int4>(&argument)) {
      kernel.setArg(index, *four);
    } else {
      kernel.setArg(index, std::get<std::int32_t>(argument));
    }
  }
  const cl::NDRange items(round_up(launch.items.width, group.width),
                          round_up(launch.items.height, group.height));
  cl::Event event;
  queue_.enqueueNDRangeKernel(kernel, cl::NullRange, items, cl::NDRange(group.width, group.height),
                              &after, &event);
  return event;
}

cl::Event Launcher::copy(const plan::Copy& copy, const Slot& slot,
                         const std::vector<cl::Event>& after) {
  cl::Event event;
  queue_.enqueueCopyBufferRect(slot.uploads[copy.upload].memory,
                               slot.downloads[copy.download].memory,
                               triple(copy.part.x, copy.part.y, 0), triple(0, 0, 0),
                               triple(copy.part.width, copy.part.height, 1),
                               copy.upload_pitch_bytes, 0, copy.part.width, 0, &after, &event);
  return event;
}

const Buffer& Launcher::buffer(plan::BufferId id, const Slot& slot) const {
  if (id.kind == plan::BufferId::Kind::scratch) {
    return scratch_[id.index];
  }
  return (id.kind == plan::BufferId::Kind::upload ? slot.uploads : slot.downloads)[id.index];
}

}  // namespace millrace::device
