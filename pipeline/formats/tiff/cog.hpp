#pragma once

#include <string>

// A Cloud Optimized GeoTIFF has all its directories first, and then its tiles row by row, from the
// smallest level up. Tiles come in another order, so they wait in a spool.
namespace millrace::formats::tiff {

/// The text behind the file's header, by which GDAL knows that order. Its length is even.
std::string cog_preamble(bool has_mask);

}  // namespace millrace::formats::tiff
