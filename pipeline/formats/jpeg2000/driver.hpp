#pragma once

#include "formats/driver.hpp"

// JPEG 2000 is read through OpenJPEG itself. libvips misplaces an image that does not start at the
// corner of its grid, fails on some orders of tiles, and guesses what bands mean.
namespace millrace::formats::jpeg2000 {

/// Reads JP2 files and bare codestreams.
DriverTable::Row driver();

}  // namespace millrace::formats::jpeg2000
