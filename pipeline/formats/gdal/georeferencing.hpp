#pragma once

#include <memory>
#include <string>

#include "core/geometry.hpp"
#include "core/georeferencing.hpp"
#include "formats/gdal/datasets.hpp"

// Converts between Georeferencing, which states a CRS as GeoTIFF keys, and GDAL's objects. GDAL
// translates the keys itself, through a GeoTIFF in memory.
namespace millrace::formats::gdal {

struct ReleaseCrs {
  void operator()(OGRSpatialReferenceH crs) const { api().OSRRelease(crs); }
};
/// A CRS whose first coordinate is the easting or the longitude.
using OwnedCrs = std::unique_ptr<void, ReleaseCrs>;

/// Reads a code such as EPSG:4326, WKT or a PROJ string, and opens no file that the text names.
/// Throws ErrorKind::job if that fails.
OwnedCrs parse_crs(const std::string& text);

/// Null if `ground` states no CRS that GDAL understands.
OwnedCrs crs_of(const Georeferencing& ground);

std::string wkt_of(OGRSpatialReferenceH crs);
/// Empty if the CRS has no such form.
std::string proj_string_of(OGRSpatialReferenceH crs);

bool is_same_crs(OGRSpatialReferenceH one, OGRSpatialReferenceH other);

/// Georeferencing that states nothing but `crs`.
Georeferencing stating_crs(OGRSpatialReferenceH crs);

Georeferencing georeferencing_of(GDALDatasetH dataset);

/// A dataset with no bands, for the functions of GDAL that take georeferencing from one.
OwnedDataset dataset_with(const Georeferencing& ground, Size size);

}  // namespace millrace::formats::gdal
