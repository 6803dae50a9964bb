#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/raw_blocks.hpp"
#include "formats/tiff/plane_plan.hpp"
#include "storage/appender.hpp"

namespace millrace::formats::tiff {

/// Where the blocks of one layer of a plane go. Everything that it refers to outlives the writers.
struct Destination {
  const PlanePlan& plan;
  Layer layer;
  std::vector<SegmentTable*> tables;  ///< One table for each channel.
  const storage::File& file;
  /// This is called with the length of each segment that has been written.
  std::function<void(std::int64_t)> on_written;
};

/// Writes uncompressed pixels straight from the caller's buffer to their fixed offsets.
std::unique_ptr<BlockWriter> raw_writer(Destination destination, const RawBlocks& blocks);

/// Encodes segments, and appends them in the order in which they come.
std::unique_ptr<BlockWriter> appending_writer(const Destination& destination,
                                              storage::Appender& appender);

/// Receives the compressed stream of a segment. A block's channel 0 arrives after its other
/// channels.
using SegmentStore =
    std::function<void(int channel, std::int64_t index, std::span<const std::byte>)>;

/// Encodes segments and passes them to `store`. Errors about pixels that the codec cannot hold name
/// `file`.
std::unique_ptr<BlockWriter> encoding_writer(const PlanePlan& plan, Layer layer,
                                             const storage::File& file, SegmentStore store);

/// The most memory that one encoding writer holds.
std::int64_t encoding_writer_bytes(const Coding& coding);

}  // namespace millrace::formats::tiff
