#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/output_format.hpp"
#include "formats/dataset.hpp"
#include "formats/tiff/plane_plan.hpp"

namespace millrace::formats::tiff {

/// How the directories of a plane fit into their file.
struct Placement {
  bool big = false;
  /// Levels are SubIFDs of their full-size directory, rather than pages that follow it.
  bool nests_levels = false;
  /// The ImageDescription of each level of the first channel.
  std::vector<std::string> descriptions;
  std::int64_t offset = 0;       ///< The even offset of the plane's first directory.
  std::int64_t next_offset = 0;  ///< The offset of the next plane's first directory, or 0.
};

/// The tags of one directory, but for its description and its links to other directories.
IfdWriter directory_of(const PlanePlan& plan, const SegmentTable& table, bool big);

/// Serialises all directories of a plane, one after the other. The length is even, and does not
/// depend on any offset or segment length.
std::string plane_directories(const PlanePlan& plan, const std::vector<SegmentTable>& tables,
                              const Placement& placement);

/// The ImageDescriptions of the first plane's levels, which tell readers how the pages make up a
/// stack. They are OME-XML or, in other layouts, the shape and axes as tifffile writes them. The
/// list ends with the last level that has one.
std::vector<std::string> stack_descriptions(const std::string& name, const Stack& stack,
                                            const OutputFormat& format);

/// A Cloud Optimized GeoTIFF has all its directories first, and then its tiles row by row, from the
/// smallest level up. This returns the text behind the file's header by which GDAL recognises that
/// order. Its length is even.
std::string cog_preamble(bool has_mask);

}  // namespace millrace::formats::tiff
