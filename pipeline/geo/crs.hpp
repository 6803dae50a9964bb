#pragma once

#include <optional>
#include <string>

#include "core/georeferencing.hpp"

// What only PROJ's database knows of a CRS. These functions load GDAL, and throw ErrorKind::file if
// it is not installed.
namespace millrace::geo {

/// Returns georeferencing that states only a CRS, from a code such as EPSG:4326, WKT or a PROJ
/// string. Throws ErrorKind::job if the CRS is unknown.
Georeferencing parse_crs(const std::string& text);

/// The lengths in metres of a CRS's units, where it has such axes.
struct CrsUnits {
  std::optional<double> length_m;
  std::optional<double> height_m;
};

CrsUnits units_of(const Georeferencing& ground);

}  // namespace millrace::geo
