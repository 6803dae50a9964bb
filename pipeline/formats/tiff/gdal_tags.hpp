#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/metadata.hpp"

namespace millrace::formats::tiff {

/// Reads a number as GDAL and its kin write them, whatever the locale. Empty if it is none.
std::optional<double> parse_gdal_number(std::string_view text);

/// Takes the items and band descriptions from a GDAL_METADATA tag, which may be empty. False if
/// some of it is damaged, and was left out.
bool read_gdal_metadata(std::string_view xml, int bands, Metadata& metadata);

/// The text of that tag. Empty if there is nothing to say.
std::string gdal_metadata_xml(const Metadata& metadata);

}  // namespace millrace::formats::tiff
