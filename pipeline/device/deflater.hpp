#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/packed_tiles.hpp"
#include "device/buffers.hpp"

namespace millrace::device {

/// Deflates chunks on the device into packed buffers, which core/packed_tiles.hpp describes. All
/// chunks share one set of scratch buffers, since they are deflated one after the other.
class Deflater {
 public:
  /// `compiled` is the code of codegen::generate_deflate(). `group_items` overrides the size of the
  /// work-groups, within the device's limits. The output does not depend on it.
  Deflater(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
           const TileFormat& format, Size largest_chunk, trace::Recorder* recorder = nullptr,
           std::optional<std::int64_t> group_items = {});

  /// Enqueues a chunk's kernels on the compute queue, and returns their events without waiting.
  /// `samples` holds the chunk without row padding. The kernels may write anywhere within the
  /// chunk's plan::DeflateBuffers::packed_bytes of `packed`. For one thread at a time.
  std::vector<TracedEvent> enqueue(const Buffer& samples, Size chunk, const Buffer& packed);

  /// Copies a finished packed buffer to the host, and waits. It reads the index first, to learn
  /// how many bytes follow. It may run concurrently with enqueue().
  std::vector<TracedEvent> download(const cl::CommandQueue& queue, Size chunk, const Buffer& packed,
                                    std::byte* to) const;

  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  cl::CommandQueue queue_;
  TileFormat format_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> scratch_;
};

}  // namespace millrace::device
