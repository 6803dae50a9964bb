#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "formats/tiff/plane_plan.hpp"

namespace millrace::formats::tiff {

/// How the directories of a plane fit into their file.
struct Placing {
  bool big = false;
  /// Levels hang from their full-size directory as SubIFDs, rather than follow it as pages.
  bool nests_levels = false;
  std::vector<std::string> descriptions;  ///< For the first channel, by level.
  std::int64_t offset = 0;                ///< Even.
  std::int64_t next_offset = 0;           ///< Of the next plane's directories, or 0.
};

/// All the directories of a plane, one after the other. The length is even, and depends on no
/// offset and no segment's length.
std::vector<std::byte> plane_directories(const PlanePlan& plan, const std::vector<Raster>& rasters,
                                         const Placing& placing);

}  // namespace millrace::formats::tiff
