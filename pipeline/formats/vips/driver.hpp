#pragma once

#include <string_view>

#include "formats/driver.hpp"

namespace millrace::formats::vips {

/// The driver that reads the format of that name in the table of loaders.
DriverTable::Row reader(std::string_view name);
/// The driver that writes the format of that name in the table of savers.
DriverTable::Row writer(std::string_view name);

/// Reads the scanners' slides whose first bytes are those of a TIFF or a JPEG.
DriverTable::Row lookalike_slide_reader();
/// Reads any slide that OpenSlide knows. Asking OpenSlide is slow, so this is the last row.
DriverTable::Row slide_reader();

}  // namespace millrace::formats::vips
