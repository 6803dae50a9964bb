#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <vector>

#include "device/buffers.hpp"
#include "device/codecs/decoder.hpp"
#include "device/codecs/encoder.hpp"
#include "device/resident_rings.hpp"
#include "device/slicing.hpp"
#include "plan/commands.hpp"
#include "plan/plan.hpp"

namespace millrace::device {

/// The compiled code of one pass.
struct PassKernels {
  std::vector<CompiledKernel> stages;
  std::vector<std::vector<CompiledKernel>> encoders;  ///< One for each of plan::Schedule::encoded.
  std::vector<std::vector<CompiledKernel>> decoders;  ///< One for each of plan::Schedule::decoded.
};

/// A chunk's work on the device, and the events of the commands enqueued for it so far.
struct ChunkWork {
  Size size;
  plan::Commands commands;
  std::vector<TracedEvent> events;
};

/// Enqueues the kernels of a pass for one chunk after another. It owns the intermediate buffers,
/// which all chunks share because the compute queue is in order.
class Launcher {
 public:
  /// `stop` is checked between the slices of a sliced kernel.
  Launcher(Allocator& allocator, const PassKernels& compiled, const plan::PlannedPass& planned,
           const plan::Limits& limits, RingBuffers rings, std::stop_token stop,
           trace::Recorder* recorder);

  /// Whether enqueue() blocks. It does if a kernel is sliced, since it must time each slice.
  bool blocks() const { return !sliced_.empty(); }
  bool encodes() const { return !encoded_.empty(); }
  bool encodes(std::size_t download) const { return encoded_.contains(download); }
  BlockDecoder& decoder(std::size_t upload) { return *decoded_.at(upload).decoder; }

  /// Enqueues a chunk's kernels and copies on the compute queue, to start once `after` is
  /// complete. For one thread at a time.
  void enqueue(ChunkWork& work, const Slot& slot, std::vector<cl::Event> after);

  /// Copies the encoded outputs of a computed chunk to a host slot, and waits for them. It may run
  /// concurrently with enqueue().
  void download_packed(const cl::CommandQueue& queue, ChunkWork& work, const Slot& from,
                       const Slot& to) const;

  /// `kernel` must be a routine with counters.
  std::vector<std::uint64_t> read_counters(std::size_t kernel) const {
    return sliced_.at(kernel).read_counters();
  }

 private:
  /// An output that the device encodes. The stages write to `samples` instead of to the slot's
  /// download buffer, and the encoder then fills that buffer.
  struct EncodedOutput {
    int halvings = 0;  ///< How many pyramid levels the output lies below the pass's chunk.
    Buffer samples;
    TileEncoder encoder;
  };

  /// An input that the device decodes. The stages read `samples` instead of the slot's upload
  /// buffer, which only says where in the decoder's cache to gather them from.
  // NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
  struct DecodedInput {
    Buffer samples;
    std::unique_ptr<BlockDecoder> decoder;
  };

  void launch(const plan::Launch& launch, const Slot& slot, const std::vector<cl::Event>& after,
              std::vector<TracedEvent>& events);
  cl::Event copy(const plan::Copy& copy, const Slot& slot, const std::vector<cl::Event>& after);
  const Buffer& buffer(plan::BufferId id, const Slot& slot) const;

  cl::CommandQueue queue_;
  std::vector<Kernel> kernels_;
  std::map<std::size_t, SlicedKernel> sliced_;  ///< Keyed by the index in `kernels_`.
  std::stop_token stop_;
  cl::Event last_slice_;
  std::vector<Buffer> intermediates_;
  RingBuffers rings_;
  std::map<std::size_t, DecodedInput> decoded_;   ///< Keyed by the index in Slot::uploads.
  std::map<std::size_t, EncodedOutput> encoded_;  ///< Keyed by the index in Slot::downloads.
};

}  // namespace millrace::device
