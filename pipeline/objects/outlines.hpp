#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace millrace::objects {

/// The columns from `begin` to before `end` of row `y`.
struct RowRun {
  std::int32_t y = 0;
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int32_t unused = 0;  ///< Records are stored byte for byte, so they must have no padding.
};

/// The top left corner of a pixel.
struct Corner {
  std::int32_t x = 0;
  std::int32_t y = 0;

  bool operator==(const Corner&) const = default;
};

/// Rings, whose last corner joins their first. The first ring is the outer one and has a positive
/// area. The others are holes, with negative areas.
using Polygon = std::vector<std::vector<Corner>>;

/// The most memory that tracing takes for each run, with the run and the result.
constexpr std::int64_t outline_bytes_per_run = 224;

/// Traces the edges of some pixels, whose runs are in raster order and are as long as they can be.
/// Pixels that meet only at a corner are in different polygons unless other pixels connect them. No
/// ring touches itself, so the result is a valid MultiPolygon of the OGC's Simple Features.
std::vector<Polygon> trace_outline(std::span<const RowRun> runs);

}  // namespace millrace::objects
