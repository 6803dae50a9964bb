#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "io/appender.hpp"
#include "io/raw_blocks.hpp"
#include "io/sink.hpp"
#include "io/tiff/plane_plan.hpp"

namespace millrace::io::tiff {

/// Where the blocks of one part of a plane go. What it refers to outlives the writers.
struct Destination {
  const PlanePlan& plan;
  Part part;
  std::vector<Raster*> rasters;  ///< By channel.
  const File& file;
  /// Is told of the bytes of each segment that was written.
  std::function<void(std::int64_t)> on_written;
};

/// Writes uncompressed pixels from where they lie to their fixed places.
std::unique_ptr<BlockWriter> raw_writer(Destination destination, const RawBlocks& blocks);

/// Encodes segments, and appends them in the order in which they come.
std::unique_ptr<BlockWriter> appending_writer(Destination destination, Appender& appender);

}  // namespace millrace::io::tiff
