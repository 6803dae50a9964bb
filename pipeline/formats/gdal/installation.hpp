#pragma once

#include <string_view>

namespace millrace::formats::gdal {

/// Loads GDAL if need be, and says whether it is there with the database of PROJ.
bool is_installed();

/// Throws ErrorKind::file, with a message that begins with `purpose`, if GDAL is not installed.
void require(std::string_view purpose);

}  // namespace millrace::formats::gdal
