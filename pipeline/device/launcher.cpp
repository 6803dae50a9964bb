#include "device/launcher.hpp"

#include <array>
#include <utility>

namespace millrace::device {
namespace {

using trace::Lane;

std::int64_t pixels_of(const plan::Launch& launch) {
  const auto& area = std::get<plan::Int4>(launch.arguments.front());
  return std::int64_t{area[2]} * area[3];
}

std::array<std::size_t, 3> triple(std::int64_t x, std::int64_t y, std::size_t z) {
  return {static_cast<std::size_t>(x), static_cast<std::size_t>(y), z};
}

}  // namespace

Launcher::Launcher(const Allocator& allocator, const PassPrograms& programs,
                   const plan::Schedule& schedule, Size group, trace::Recorder* recorder)
    : queue_(allocator.queue), scratch_(allocator.on_device(schedule.buffers.scratch, "scratch")) {
  for (const auto& [program, facts] : programs.stages->kernels) {
    const cl::Kernel kernel(program, facts.name.c_str());
    const Size allowed = allocator.context.allowed_group(kernel, group);
    kernels_.push_back(
        {kernel, allowed, record_kernel(allocator.context, kernel, allowed, facts, recorder)});
  }
  for (std::size_t index = 0; index < schedule.deflated.size(); ++index) {
    const plan::DeflatedWrite& write = schedule.deflated[index];
    deflatings_.try_emplace(write.write, allocator, *programs.deflate[index], write,
                            schedule.walk.chunks.block, recorder);
  }
}

void Launcher::enqueue(const Load& load, const Slot& slot, std::vector<cl::Event> after,
                       std::vector<Step>& steps) {
  for (const plan::Launch& each : load.commands.launches) {
    steps.push_back(
        {{.lane = Lane::compute, .name = kernels_[each.kernel].name, .pixels = pixels_of(each)},
         launch(each, slot, std::exchange(after, {}))});
  }
  for (const plan::Copy& each : load.commands.copies) {
    steps.push_back({{.lane = Lane::compute, .name = "copy", .bytes = each.part.area()},
                     copy(each, slot, std::exchange(after, {}))});
  }
  for (auto& [write, deflating] : deflatings_) {
    deflating.enqueue(load.size, slot.downloads[write], steps);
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
                               buffer({plan::BufferId::Kind::download, copy.download}, slot).memory,
                               triple(copy.part.x, copy.part.y, 0), triple(0, 0, 0),
                               triple(copy.part.width, copy.part.height, 1),
                               copy.upload_pitch_bytes, 0, copy.part.width, 0, &after, &event);
  return event;
}

const Buffer& Launcher::buffer(plan::BufferId id, const Slot& slot) const {
  if (id.kind == plan::BufferId::Kind::scratch) {
    return scratch_[id.index];
  }
  if (id.kind == plan::BufferId::Kind::upload) {
    return slot.uploads[id.index];
  }
  const auto deflating = deflatings_.find(id.index);
  return deflating == deflatings_.end() ? slot.downloads[id.index] : deflating->second.samples();
}

}  // namespace millrace::device
