#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/codecs/batch.hpp"
#include "device/codecs/kernels.hpp"
#include "device/codecs/request.hpp"

namespace millrace::device {

/// Decodes the blocks of one store into a tile cache on the device, and gathers chunks from there.
/// The caller chooses each block's entry in the cache. Thread-safe.
///
/// Every kernel runs on the pass's compute queue, so the cache is never used by two queues, and all
/// batches share one scratch buffer.
class BlockDecoder {
 public:
  /// `compiled` is the code of codegen::generate_decoder().
  BlockDecoder(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
               const plan::DecodedRead& read, trace::Recorder* recorder = nullptr,
               std::optional<std::int64_t> group_items = {});

  /// Reads, uploads and decodes a batch, waits for it, and sets its results.
  void decode(formats::BlockReader& reader, BlockBatch& batch);

  /// Copies a block that the host has decoded to an entry of the cache, and waits.
  void store(std::int64_t entry, std::span<const std::byte> pixels);

  /// Enqueues the copying of `pixels` to `samples`, in rows with no gap. `offsets` lists the blocks
  /// that the pixels touch, row by row, each as the position in the cache of its first byte.
  TracedEvent gather(const Rect& pixels, const Buffer& offsets, const Buffer& samples);

  const std::vector<Kernel>& kernels() const { return kernels_.all(); }

 private:
  /// What one batch in flight needs to reach the device.
  struct BatchBuffers {
    BatchBuffers(Allocator& allocator, const plan::DecodedRead& read);

    Buffer data;
    Buffer streams;
    Buffer pieces;
    Buffer scans;
    HostSlots staging;
    DrainedQueue uploads;
  };

  static void upload_streams(BatchBuffers& buffers, const BatchLayout& layout);
  static void upload_records(BatchBuffers& buffers, const BatchLayout& layout);
  std::vector<TracedEvent> launch_lossless(const BatchBuffers& buffers, const BatchLayout& layout);
  std::vector<TracedEvent> launch_jpeg(const BatchBuffers& buffers, const BatchLayout& layout);
  void account_for(const std::vector<TracedEvent>& events, trace::Clock::time_point enqueued_at,
                   BlockBatch& batch) const;

  plan::DecodedRead read_;
  trace::Recorder* recorder_;
  int device_index_;
  bool is_gpu_;
  std::mutex mutex_;  ///< Keeps the launches of one batch together.
  CodecKernels kernels_;
  Buffer cache_;
  Buffer scratch_;
  Buffer sections_;
  std::deque<BatchBuffers> buffer_sets_;
  /// A stream that is a whole image stays on the device, and has only one batch in flight. This is
  /// how many of its rows have been found sound, or 0 before it is uploaded.
  std::uint32_t checked_rows_ = 0;
};

}  // namespace millrace::device
