#include "device/deflater.hpp"

#include <algorithm>
#include <span>

#include "core/error.hpp"
#include "plan/deflation.hpp"

namespace millrace::device {
namespace {

cl::Buffer deflate_argument(const Buffer& buffer) {
  return buffer.memory;
}

cl_int deflate_argument(std::int64_t number) {
  return static_cast<cl_int>(number);
}

}  // namespace

Deflater::Deflater(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
                   const TileFormat& format, Size largest_chunk, trace::Recorder* recorder,
                   std::optional<std::int64_t> group_items)
    : queue_(allocator.compute_queue()), format_(format) {
  ensure(plan::can_deflate(format, largest_chunk), "the device can deflate the chunk");
  // A CPU runs a group's work-items one after the other, so more than one would only add work.
  const Context& context = allocator.context();
  const std::int64_t default_items = context.info.type == "cpu" ? 1 : plan::most_deflate_items;
  const Size group{std::min(group_items.value_or(default_items), plan::most_deflate_items), 1};
  for (const CompiledKernel& kernel : compiled) {
    kernels_.push_back(context.new_kernel(kernel, group, recorder));
  }
  scratch_ = allocator.on_device(plan::deflate_buffers(format, largest_chunk).scratch, "deflate");
}

std::vector<TracedEvent> Deflater::enqueue(const Buffer& samples, Size chunk,
                                           const Buffer& packed) {
  const Buffer& predicted = scratch_[0];
  const Buffer& records = scratch_[1];
  const plan::DeflateBuffers needed = plan::deflate_buffers(format_, chunk);
  ensure(samples.bytes >= chunk.area() * format_.pixel_bytes() &&
             predicted.bytes >= needed.scratch[0] && packed.bytes >= needed.packed_bytes,
         "the buffers hold the chunk that is deflated");

  std::vector<TracedEvent> events;
  const auto launch = [&](std::string_view name, std::int64_t groups, const auto&... arguments) {
    const auto found = std::ranges::find(kernels_, name, &Kernel::name);
    if (found == kernels_.end()) {
      return;  // The code was generated without the optional kernel deflate_sift.
    }
    cl_uint index = 0;
    (found->handle.setArg(index++, deflate_argument(arguments)), ...);
    cl::Event event;
    queue_.enqueueNDRangeKernel(found->handle, cl::NullRange, groups * found->group.width,
                                found->group.width, nullptr, &event);
    events.push_back(
        {{.lane = trace::Lane::deflate, .name = found->trace_name, .pixels = chunk.area()}, event});
  };

  const std::int64_t tiles = format_.tiles_in(chunk);
  const std::int64_t blocks = tiles * plan::deflate_blocks_per_tile(format_);
  const std::int64_t tile_bytes = format_.tile_bytes();
  launch("deflate_survey", blocks, predicted, records, tile_bytes, packed, needed.packed_bytes / 4,
         samples, chunk.width * format_.pixel_bytes(), chunk.height, format_.tile.height,
         traits(format_.type).bytes, format_.bands);
  launch("deflate_sift", blocks, predicted, records, tile_bytes);
  launch("deflate_place", 1, records, tile_bytes, packed, tiles);
  launch("deflate_write", blocks, predicted, records, tile_bytes, packed);
  return events;
}

std::vector<TracedEvent> Deflater::download(const cl::CommandQueue& queue, Size chunk,
                                            const Buffer& packed, std::byte* to) const {
  std::vector<TracedEvent> events;
  const auto copy = [&](std::string_view name, std::int64_t begin, std::int64_t end) {
    ensure(begin < end && end <= packed.bytes, "packed tiles lie inside their buffer");
    cl::Event copied;
    queue.enqueueReadBuffer(packed.memory, CL_FALSE, begin, end - begin, to + begin, nullptr,
                            &copied);
    await(copied);
    events.push_back({{.lane = trace::Lane::download, .name = name, .bytes = end - begin}, copied});
  };
  const std::int64_t tiles = format_.tiles_in(chunk);
  copy("index", 0, index_bytes(tiles));
  copy("deflated tiles", index_bytes(tiles),
       packed_bytes(read_index(std::span(to, packed.bytes), tiles)));
  return events;
}

}  // namespace millrace::device
