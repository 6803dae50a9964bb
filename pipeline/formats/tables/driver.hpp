#pragma once

#include "formats/driver.hpp"

// The formats that hold a row for each label of an image, in place of its pixels. The image's first
// band has the labels, and its nodata value is the label of no object. Further bands are
// intensities.
namespace millrace::formats::tables {

DriverTable::Row csv_driver();
DriverTable::Row geojson_driver();

}  // namespace millrace::formats::tables
