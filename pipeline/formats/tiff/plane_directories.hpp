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
std::string plane_directories(const PlanePlan& plan, const std::vector<Raster>& rasters,
                              const Placing& placing);

/// The ImageDescriptions of the first plane's levels, which tell readers how a file's pages make up
/// its images: OME-XML, or for another layout the shape and axes as tifffile writes them. Levels
/// with nothing to tell are left off the end.
std::vector<std::string> stack_descriptions(const std::string& name, const Stack& stack,
                                            const OutputFormat& format);

// A Cloud Optimized GeoTIFF has all its directories first, and then its tiles row by row, from the
// smallest level up. Tiles come in another order, so they wait in a spool.

/// The text behind the file's header, by which GDAL knows that order. Its length is even.
std::string cog_preamble(bool has_mask);

}  // namespace millrace::formats::tiff
