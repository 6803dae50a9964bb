#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/appender.hpp"
#include "io/file.hpp"
#include "io/tiff/plane_plan.hpp"

// A Cloud Optimized GeoTIFF has all its directories first, and then its tiles row by row, from the
// smallest level up. Tiles come in another order, so they wait in a spool.
namespace millrace::io::tiff {

/// The text behind the file's header, by which GDAL knows that order. Its length is even.
std::string cog_preamble(bool has_mask);

struct TileMove {
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t bytes = 0;
};

/// Gives each tile its place behind the end of `file`, and changes the rasters to say so.
std::vector<TileMove> place_cog_tiles(const PlanePlan& plan, std::vector<Raster>& rasters,
                                      Appender& file);

/// Each of the `threads` holds one tile.
void move_cog_tiles(const std::vector<TileMove>& moves, const File& spool, const Appender& file,
                    int threads);

}  // namespace millrace::io::tiff
