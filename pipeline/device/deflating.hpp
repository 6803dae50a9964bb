#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "device/deflater.hpp"
#include "device/step.hpp"
#include "plan/deflated_writes.hpp"

namespace millrace::device {

/// The last steps of a write that the device deflates, for all the chunks of a pass. A size is that
/// of the pass's chunk, even where the write is a level.
class Deflating {
 public:
  Deflating(const Allocator& allocator, const Programs& programs, const plan::DeflatedWrite& write,
            Size largest_chunk, trace::Recorder* recorder);

  /// Where the pass's kernels leave a chunk.
  const Buffer& samples() const { return samples_.front(); }

  /// Adds the launches that fill `packed` to the allocator's queue and to `steps`.
  void enqueue(Size chunk, const Buffer& packed, std::vector<Step>& steps);

  /// Copies a complete packed buffer to the host, as far as it is used, and waits for that.
  void fetch(const cl::CommandQueue& queue, Size chunk, const Buffer& packed, std::byte* to,
             std::vector<Step>& steps) const;

 private:
  TileFormat format_;
  int halvings_;
  std::vector<Buffer> samples_;
  Deflater deflater_;
  std::vector<std::string> names_;  ///< By Deflater::kernels().
};

}  // namespace millrace::device
