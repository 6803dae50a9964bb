#include "device/launcher.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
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

Launcher::Launcher(Allocator& allocator, const PassKernels& compiled,
                   const plan::PlannedPass& planned, const plan::Limits& limits, RingBuffers rings,
                   std::stop_token stop, trace::Recorder* recorder)
    : queue_(allocator.compute_queue()),
      stop_(std::move(stop)),
      intermediates_(allocator.on_device(planned.schedule.buffers.intermediates, "intermediates")),
      rings_(std::move(rings)) {
  const plan::Schedule& schedule = planned.schedule;
  for (std::size_t index = 0; index < compiled.stages.size(); ++index) {
    // The kernel that fills the edges comes last, and has no entry in the schedule.
    const bool fills_edges = index == schedule.launchings.size();
    const Size group = fills_edges ? limits.group : schedule.launchings[index].group;
    kernels_.push_back(allocator.context().new_kernel(compiled.stages[index], group, recorder));
    if (!fills_edges && schedule.launchings[index].is_sliced) {
      sliced_.try_emplace(index, allocator, kernels_.back(), schedule.launchings[index],
                          planned.program.kernels[index].routine(planned.pass.graph),
                          limits.max_launch_ms);
    }
  }
  for (std::size_t index = 0; index < schedule.encoded.size(); ++index) {
    const plan::EncodedWrite& write = schedule.encoded[index];
    const Size largest_chunk = halved(schedule.walk.chunks.block, write.halvings);
    encoded_.emplace(
        write.write,
        EncodedOutput{write.halvings, allocator.on_device(write.samples_bytes, "encoder"),
                      TileEncoder(allocator, compiled.encoders[index], write.format, largest_chunk,
                                  recorder)});
  }
  for (std::size_t index = 0; index < schedule.decoded.size(); ++index) {
    const plan::DecodedRead& read = schedule.decoded[index];
    decoded_[read.upload] = {
        allocator.on_device(read.samples_bytes, "decoder"),
        std::make_unique<BlockDecoder>(allocator, compiled.decoders[index], read, recorder)};
  }
}

void Launcher::enqueue(ChunkWork& work, const Slot& slot, std::vector<cl::Event> after) {
  // The queue is in order, so only the first command needs to wait for `after`.
  if (!decoded_.empty() && !after.empty()) {
    queue_.enqueueBarrierWithWaitList(&after);
    after.clear();
  }
  for (const auto& [upload, pixels] : work.commands.gatherings) {
    const DecodedInput& input = decoded_.at(upload);
    work.events.push_back(input.decoder->gather(pixels, slot.uploads[upload], input.samples));
  }
  for (const plan::Launch& each : work.commands.launches) {
    launch(each, slot, std::exchange(after, {}), work.events);
  }
  for (const plan::Copy& each : work.commands.copies) {
    work.events.push_back({{.lane = Lane::compute, .name = "copy", .bytes = each.part.area()},
                           copy(each, slot, std::exchange(after, {}))});
  }
  for (auto& [download, output] : encoded_) {
    const Size chunk = halved(work.size, output.halvings);
    std::ranges::move(output.encoder.enqueue(output.samples, chunk, slot.downloads[download]),
                      std::back_inserter(work.events));
  }
}

void Launcher::download_packed(const cl::CommandQueue& queue, ChunkWork& work, const Slot& from,
                               const Slot& to) const {
  for (const auto& [download, output] : encoded_) {
    std::ranges::move(
        output.encoder.download(queue, halved(work.size, output.halvings), from.downloads[download],
                                to.downloads[download].mapped),
        std::back_inserter(work.events));
  }
}

void Launcher::launch(const plan::Launch& launch, const Slot& slot,
                      const std::vector<cl::Event>& after, std::vector<TracedEvent>& events) {
  Kernel& kernel = kernels_[launch.kernel];
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    std::visit(
        [&]<typename Value>(const Value& value) {
          if constexpr (std::is_same_v<Value, plan::BufferId>) {
            kernel.handle.setArg(index, buffer(value, slot).memory);
          } else {
            kernel.handle.setArg(index, value);
          }
        },
        launch.arguments[index]);
  }
  const auto add_event = [&](const cl::Event& event, double fraction) {
    const std::int64_t pixels = std::llround(fraction * static_cast<double>(pixels_of(launch)));
    events.push_back({{.lane = Lane::compute, .name = kernel.trace_name, .pixels = pixels}, event});
  };
  if (const auto sliced = sliced_.find(launch.kernel); sliced != sliced_.end()) {
    sliced->second.launch(launch.items, static_cast<cl_uint>(launch.arguments.size()), after,
                          [&](const cl::Event& slice, double fraction) {
                            add_event(slice, fraction);
                            // Two queued slices keep the device busy, yet let a cancelled run end
                            // soon.
                            await(std::exchange(last_slice_, slice));
                            fail_if_cancelled(stop_);
                          });
    return;
  }
  const Size group = kernel.group;
  const Size items{round_up(launch.items.width, group.width),
                   round_up(launch.items.height, group.height)};
  add_event(kernel.enqueue(queue_, items, after), 1);
}

cl::Event Launcher::copy(const plan::Copy& copy, const Slot& slot,
                         const std::vector<cl::Event>& after) {
  cl::Event event;
  queue_.enqueueCopyBufferRect(buffer({plan::BufferId::Kind::upload, copy.upload}, slot).memory,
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
  if (id.kind == plan::BufferId::Kind::ring) {
    return *rings_.at(id.index);
  }
  if (id.kind == plan::BufferId::Kind::upload) {
    const auto input = decoded_.find(id.index);
    return input == decoded_.end() ? slot.uploads[id.index] : input->second.samples;
  }
  const auto output = encoded_.find(id.index);
  return output == encoded_.end() ? slot.downloads[id.index] : output->second.samples;
}

}  // namespace millrace::device
