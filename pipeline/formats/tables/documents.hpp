#pragma once

#include "formats/tables/columns.hpp"
#include "objects/measurements.hpp"
#include "storage/output_file.hpp"

// The text of a table's file.
namespace millrace::formats::tables {

void write_csv(objects::ObjectTable& table, Columns& columns, const objects::Workspace& workspace,
               storage::OutputFile& output);

/// The name by which GDAL, and so QGIS, knows a CRS. Empty if the coordinates have none.
std::string geojson_crs_name(const Georeferencing& ground);

/// The table's records must have runs.
void write_geojson(objects::ObjectTable& table, Columns& columns, const std::string& crs_name,
                   const objects::Workspace& workspace, storage::OutputFile& output);

}  // namespace millrace::formats::tables
