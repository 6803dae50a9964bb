#include "device/launcher.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"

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
                   const plan::PlannedPass& planned, const plan::Limits& limits,
                   std::stop_token stop, trace::Recorder* recorder)
    : queue_(allocator.queue),
      stop_(std::move(stop)),
      intermediates_(allocator.on_device(planned.schedule.buffers.intermediates, "intermediates")) {
  const plan::Schedule& schedule = planned.schedule;
  for (const auto& [program, facts] : programs.stages->kernels) {
    const std::size_t index = kernels_.size();
    const bool fills_edges = index == schedule.launchings.size();
    const cl::Kernel kernel(program, facts.name.c_str());
    const Size allowed = allocator.context.allowed_group(
        kernel, fills_edges ? limits.group : schedule.launchings[index].group);
    kernels_.push_back(
        {kernel, allowed, record_kernel(allocator.context, kernel, allowed, facts, recorder)});
    if (!fills_edges && schedule.launchings[index].is_sliced) {
      sliced_.try_emplace(index, allocator, kernel, allowed, schedule.launchings[index],
                          planned.program.kernels[index].routine(planned.pass.graph),
                          limits.max_launch_ms);
    }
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
    launch(each, slot, std::exchange(after, {}), steps);
  }
  for (const plan::Copy& each : load.commands.copies) {
    steps.push_back({{.lane = Lane::compute, .name = "copy", .bytes = each.part.area()},
                     copy(each, slot, std::exchange(after, {}))});
  }
  for (auto& [write, deflating] : deflatings_) {
    deflating.enqueue(load.size, slot.downloads[write], steps);
  }
}

void Launcher::launch(const plan::Launch& launch, const Slot& slot,
                      const std::vector<cl::Event>& after, std::vector<Step>& steps) {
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
  const auto add_step = [&](const cl::Event& event, double share) {
    const std::int64_t pixels = std::llround(share * static_cast<double>(pixels_of(launch)));
    steps.push_back(
        {{.lane = Lane::compute, .name = kernels_[launch.kernel].name, .pixels = pixels}, event});
  };
  if (const auto sliced = sliced_.find(launch.kernel); sliced != sliced_.end()) {
    sliced->second.launch(launch.items, static_cast<cl_uint>(launch.arguments.size()), after,
                          [&](const cl::Event& slice, double share) {
                            add_step(slice, share);
                            // With two slices in the queue the device is busy, and soon stops.
                            await(std::exchange(last_slice_, slice));
                            fail_if_cancelled(stop_);
                          });
    return;
  }
  const cl::NDRange items(round_up(launch.items.width, group.width),
                          round_up(launch.items.height, group.height));
  cl::Event event;
  queue_.enqueueNDRangeKernel(kernel, cl::NullRange, items, cl::NDRange(group.width, group.height),
                              &after, &event);
  add_step(event, 1);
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
  if (id.kind == plan::BufferId::Kind::intermediate) {
    return intermediates_[id.index];
  }
  if (id.kind == plan::BufferId::Kind::upload) {
    return slot.uploads[id.index];
  }
  const auto deflating = deflatings_.find(id.index);
  return deflating == deflatings_.end() ? slot.downloads[id.index] : deflating->second.samples();
}

}  // namespace millrace::device
