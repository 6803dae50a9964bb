#include "device/deflating.hpp"

#include <span>

#include "core/error.hpp"

namespace millrace::device {

Deflating::Deflating(const Allocator& allocator, const Programs& programs,
                     const plan::DeflatedWrite& write, Size largest_chunk,
                     trace::Recorder* recorder)
    : format_(write.format),
      halvings_(write.halvings),
      samples_(allocator.on_device({write.samples_bytes}, "deflate")),
      deflater_(allocator, programs, write.format, halved(largest_chunk, halvings_)) {
  for (std::size_t index = 0; index < programs.kernels.size(); ++index) {
    const Deflater::Kernel& kernel = deflater_.kernels()[index];
    names_.push_back(record_kernel(allocator.context, kernel.kernel, {kernel.group_items, 1},
                                   programs.kernels[index].facts, recorder));
  }
}

void Deflating::enqueue(Size chunk, const Buffer& packed, std::vector<Step>& steps) {
  const Size share = halved(chunk, halvings_);
  for (const auto& [kernel, event] : deflater_.enqueue(samples(), share, packed)) {
    steps.push_back(
        {{.lane = trace::Lane::deflate, .name = names_[kernel], .pixels = share.area()}, event});
  }
}

void Deflating::fetch(const cl::CommandQueue& queue, Size chunk, const Buffer& packed,
                      std::byte* to, std::vector<Step>& steps) const {
  const auto copy = [&](std::string_view name, std::int64_t begin, std::int64_t end) {
    ensure(begin < end && end <= packed.bytes, "packed tiles lie inside their buffer");
    cl::Event copied;
    queue.enqueueReadBuffer(packed.memory, CL_FALSE, begin, end - begin, to + begin, nullptr,
                            &copied);
    await(copied);
    steps.push_back({{.lane = trace::Lane::download, .name = name, .bytes = end - begin}, copied});
  };
  const std::int64_t tiles = format_.tiles_in(halved(chunk, halvings_));
  copy("index", 0, index_bytes(tiles));
  copy("deflated tiles", index_bytes(tiles),
       packed_bytes(read_index(std::span(to, packed.bytes), tiles)));
}

}  // namespace millrace::device
