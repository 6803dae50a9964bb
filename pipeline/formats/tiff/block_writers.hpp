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

/// Where the blocks of one part of a plane go. What it refers to outlives the writers.
struct Destination {
  const PlanePlan& plan;
  Layer part;
  std::vector<Raster*> rasters;  ///< By channel.
  const storage::File& file;
  /// Is told of the bytes of each segment that was written.
  std::function<void(std::int64_t)> on_written;
};

/// Writes uncompressed pixels from where they lie to their fixed places.
std::unique_ptr<BlockWriter> raw_writer(Destination destination, const RawBlocks& blocks);

/// Encodes segments, and appends them in the order in which they come.
std::unique_ptr<BlockWriter> appending_writer(const Destination& destination,
                                              storage::Appender& appender);

/// Gets a segment's stream. A block's channel 0 comes after its others.
using SegmentStore =
    std::function<void(int channel, std::int64_t index, std::span<const std::byte>)>;

/// Encodes segments for `store`. `file` is named if the pixels do not suit the coding.
std::unique_ptr<BlockWriter> encoding_writer(const PlanePlan& plan, Layer part,
                                             const storage::File& file, SegmentStore store);

/// The most memory that one encoding writer holds.
std::int64_t encoding_writer_bytes(const Coding& coding);

}  // namespace millrace::formats::tiff
