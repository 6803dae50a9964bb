#include "device/deflater.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "plan/deflation.hpp"

namespace millrace::device {
namespace {

/// A CPU runs a group's items one after the other, so sharing a block out only adds work.
std::int64_t usual_deflate_items(const Context& context) {
  return context.info.type == "cpu" ? 1 : plan::most_deflate_items;
}

cl::Buffer deflate_argument(const Buffer& buffer) {
  return buffer.memory;
}

cl_int deflate_argument(std::int64_t number) {
  return static_cast<cl_int>(number);
}

}  // namespace

Deflater::Deflater(const Allocator& allocator, const Programs& programs, const TileFormat& format,
                   Size largest_chunk, std::optional<std::int64_t> group_items)
    : queue_(allocator.queue), format_(format) {
  ensure(plan::can_deflate(format, largest_chunk), "the device can deflate the chunk");
  const std::int64_t wanted_items = std::min(
      group_items.value_or(usual_deflate_items(allocator.context)), plan::most_deflate_items);
  for (const auto& [program, facts] : programs.kernels) {
    const cl::Kernel kernel(program, facts.name.c_str());
    kernels_.push_back(
        {facts.name, kernel, allocator.context.allowed_group(kernel, {wanted_items, 1}).width});
  }
  scratch_ = allocator.on_device(plan::deflate_buffers(format, largest_chunk).scratch, "deflate");
}

std::vector<Deflater::Launch> Deflater::enqueue(const Buffer& samples, Size chunk,
                                                const Buffer& packed) {
  const Buffer& predicted = scratch_[0];
  const Buffer& records = scratch_[1];
  const plan::DeflateBuffers needed = plan::deflate_buffers(format_, chunk);
  ensure(samples.bytes >= chunk.area() * format_.pixel_bytes() &&
             predicted.bytes >= needed.scratch[0] && packed.bytes >= needed.packed_bytes,
         "the buffers hold the chunk that is deflated");

  std::vector<Launch> launches;
  const auto launch = [&](std::string_view name, std::int64_t groups, const auto&... arguments) {
    const auto found = std::ranges::find(kernels_, name, &Kernel::name);
    if (found == kernels_.end()) {
      return;  // The code was generated without sifting.
    }
    cl_uint index = 0;
    (found->kernel.setArg(index++, deflate_argument(arguments)), ...);
    cl::Event event;
    queue_.enqueueNDRangeKernel(found->kernel, cl::NullRange, groups * found->group_items,
                                found->group_items, nullptr, &event);
    launches.push_back({static_cast<std::size_t>(found - kernels_.begin()), event});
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
  return launches;
}

}  // namespace millrace::device
