#include "device/launcher.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::device {
namespace {

std::int64_t group_limit(const Context& context, const cl::Kernel& kernel) {
  return std::min<std::int64_t>(
      context.info.max_work_group,
      static_cast<std::int64_t>(
          kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context.device)));
}

/// Within the limits of the device, of each dimension and of the kernel.
Size allowed_group(const Context& context, const cl::Kernel& kernel, Size wanted) {
  const auto sides = context.device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
  const std::int64_t items = group_limit(context, kernel);
  const std::int64_t width = std::min({wanted.width, static_cast<std::int64_t>(sides[0]), items});
  return {width, std::min({wanted.height, static_cast<std::int64_t>(sides[1]), items / width})};
}

std::int64_t pixels_of(const plan::Launch& launch) {
  const auto& area = std::get<plan::Int4>(launch.arguments.front());
  return std::int64_t{area[2]} * area[3];
}

std::array<std::size_t, 3> triple(std::int64_t x, std::int64_t y, std::size_t z) {
  return {static_cast<std::size_t>(x), static_cast<std::size_t>(y), z};
}

}  // namespace

std::string record_kernel(const Context& context, const cl::Kernel& kernel, Size group,
                          trace::Kernel facts, trace::Recorder* recorder) {
  if (recorder == nullptr) {
    return facts.name;
  }
  facts.group = group;
  facts.group_limit = group_limit(context, kernel);
  facts.local_bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(context.device));
  facts.private_bytes = static_cast<std::int64_t>(
      kernel.getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(context.device));
  return recorder->add_kernel(std::move(facts));
}

Launcher::Launcher(const Allocator& allocator, const Programs& programs,
                   const plan::Buffers& buffers, Size group, trace::Recorder* recorder)
    : queue_(allocator.queue), scratch_(allocator.on_device(buffers.scratch, "scratch")) {
  for (const auto& [program, facts] : programs.kernels) {
    const cl::Kernel kernel(program, facts.name.c_str());
    const Size allowed = allowed_group(allocator.context, kernel, group);
    kernels_.push_back(
        {kernel, allowed, record_kernel(allocator.context, kernel, allowed, facts, recorder)});
  }
}

void Launcher::enqueue(const plan::Commands& commands, const Slot& slot,
                       std::vector<cl::Event> after, std::vector<Step>& steps) {
  for (const plan::Launch& each : commands.launches) {
    steps.push_back(
        {{.lane = Lane::compute, .name = kernels_[each.kernel].name, .pixels = pixels_of(each)},
         launch(each, slot, std::exchange(after, {}))});
  }
  for (const plan::Copy& each : commands.copies) {
    steps.push_back({{.lane = Lane::compute, .name = "copy", .bytes = each.part.area()},
                     copy(each, slot, std::exchange(after, {}))});
  }
}

cl::Event Launcher::launch(const plan::Launch& launch, const Slot& slot,
                           const std::vector<cl::Event>& after) {
  auto& [kernel, group, name] = kernels_[launch.kernel];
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
