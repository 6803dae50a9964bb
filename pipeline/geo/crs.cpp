#include "geo/crs.hpp"

#include "core/error.hpp"
#include "formats/gdal/georeferencing.hpp"

namespace millrace::geo {

namespace gdal = formats::gdal;

Georeferencing parse_crs(const std::string& text) {
  gdal::require("reading a CRS");
  return gdal::stating_crs(gdal::parse_crs(text).get());
}

CrsUnits units_of(const Georeferencing& ground) {
  gdal::require("finding the units of the image's CRS");
  const gdal::ErrorTrap quiet;
  const gdal::OwnedCrs crs = gdal::crs_of(ground);
  CrsUnits units;
  if (crs != nullptr && gdal::api().OSRIsProjected(crs.get()) != 0) {
    units.length_m = gdal::api().OSRGetTargetLinearUnits(crs.get(), "PROJCS", nullptr);
  }
  if (crs != nullptr && gdal::api().OSRIsVertical(crs.get()) != 0) {
    units.height_m = gdal::api().OSRGetTargetLinearUnits(crs.get(), "VERT_CS", nullptr);
  }
  return units;
}

}  // namespace millrace::geo
