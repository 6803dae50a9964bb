#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/packed_tiles.hpp"
#include "device/codecs/kernels.hpp"

namespace millrace::device {

/// Encodes chunks on the device into packed buffers, which core/packed_tiles.hpp describes. All
/// chunks share one set of scratch buffers, since they are encoded one after the other.
class TileEncoder {
 public:
  /// `compiled` is the code of codegen::generate_encoder().
  TileEncoder(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
              const TileFormat& format, Size largest_chunk, trace::Recorder* recorder = nullptr,
              std::optional<std::int64_t> group_items = {});

  /// Enqueues a chunk's kernels on the compute queue, and returns their events without waiting.
  /// `samples` holds the chunk without row padding. The kernels may write anywhere within the
  /// chunk's plan::EncoderBuffers::packed_bytes of `packed`. For one thread at a time.
  std::vector<TracedEvent> enqueue(const Buffer& samples, Size chunk, const Buffer& packed);

  /// Copies a finished packed buffer to the host, and waits. It reads the index first, to learn
  /// how many bytes follow. It may run concurrently with enqueue().
  std::vector<TracedEvent> download(const cl::CommandQueue& queue, Size chunk, const Buffer& packed,
                                    std::byte* to) const;

  const std::vector<Kernel>& kernels() const { return kernels_.all(); }

 private:
  std::vector<TracedEvent> deflate(const Buffer& samples, Size chunk, const Buffer& packed);
  std::vector<TracedEvent> encode_jpeg(const Buffer& samples, Size chunk, const Buffer& packed);

  TileFormat format_;
  CodecKernels kernels_;
  std::vector<Buffer> scratch_;
};

}  // namespace millrace::device
