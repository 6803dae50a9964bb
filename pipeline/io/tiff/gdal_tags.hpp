#pragma once

#include <optional>
#include <string_view>

namespace millrace::io::tiff {

/// Reads a number as GDAL and its kin write them, whatever the locale. Empty if it is none.
std::optional<double> parse_gdal_number(std::string_view text);

/// Whether the XML of a GDAL_METADATA tag has a scale other than 1 or an offset other than 0.
bool states_scale_or_offset(std::string_view metadata);

}  // namespace millrace::io::tiff
