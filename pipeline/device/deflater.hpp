#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/packed_tiles.hpp"
#include "device/buffer.hpp"

namespace millrace::device {

/// Turns chunks into packed buffers (core/packed_tiles.hpp). They share its scratch, since they are
/// deflated one after the other. It is for one thread at a time, and lets cl::Error through.
class Deflater {
 public:
  struct Kernel {
    std::string name;
    cl::Kernel kernel;
    std::int64_t group_items = 1;
  };

  struct Launch {
    std::size_t kernel = 0;  ///< In kernels().
    cl::Event event;
  };

  /// `programs` are those of codegen::generate_deflate. `group_items` replaces the size of
  /// work-group that suits the device, as far as its limits allow. No byte depends on it.
  Deflater(const Allocator& allocator, const Programs& programs, const TileFormat& format,
           Size largest_chunk, std::optional<std::int64_t> group_items = {});

  /// Adds a chunk's launches to the allocator's queue, and does not wait. `samples` holds the chunk
  /// in tight rows. The first launch already writes to `packed`, anywhere within the chunk's
  /// plan::DeflateBuffers::packed_bytes, and the last one completes it.
  std::vector<Launch> enqueue(const Buffer& samples, Size chunk, const Buffer& packed);

  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  cl::CommandQueue queue_;
  TileFormat format_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> scratch_;
};

}  // namespace millrace::device
