#pragma once

#include <cstdint>
#include <stop_token>
#include <vector>

#include "formats/tiff/plane_plan.hpp"
#include "storage/appender.hpp"

// Segments that wait in a spool or in shards' parts are copied to their file in order: row by row,
// from the smallest level up.
namespace millrace::formats::tiff {

struct SegmentMove {
  const Stored* in_part = nullptr;  ///< Null if it is in the spool,
  std::int64_t from = 0;            ///< at this offset.
  std::int64_t to = 0;
  std::int64_t bytes = 0;
};

/// Gives each segment that waits its place behind the end of `file`, and changes the rasters to say
/// so. All of a COG's wait.
std::vector<SegmentMove> place_segments(const PlanePlan& plan, std::vector<Raster>& rasters,
                                        storage::Appender& file);

/// Each of the `threads` holds one segment.
void move_segments(const PlanePlan& plan, const std::vector<SegmentMove>& moves,
                   const storage::File* spool, const storage::Appender& file, int threads,
                   const std::stop_token& stop);

}  // namespace millrace::formats::tiff
