#pragma once

#include <string_view>

#include "formats/driver.hpp"

namespace millrace::formats::gdal {

/// The driver's name among the loaders that a server must be told to allow.
constexpr std::string_view loader_name = "gdal";

/// Whether a job may open GDAL's own formats. Their parsers are many, and few are hardened.
bool is_allowed(const ReadOptions& options);

/// The driver for every raster that GDAL reads. It must come last in its table.
DriverTable::Row driver();

/// Opens a file with GDAL. `drivers` are the only ones to try, unless the list is empty.
std::unique_ptr<Dataset> open_raster(const OpenRequest& request,
                                     std::vector<std::string> drivers = {});

}  // namespace millrace::formats::gdal
