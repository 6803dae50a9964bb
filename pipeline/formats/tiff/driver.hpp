#pragma once

#include "formats/driver.hpp"

namespace millrace::formats::tiff {

/// Reads and writes TIFF and BigTIFF, with GeoTIFF, COG and OME-TIFF.
DriverTable::Row driver();

}  // namespace millrace::formats::tiff
