#pragma once

#include "formats/driver.hpp"

namespace millrace::formats::tiff {

/// Writes `layout: imagej`: a TIFF whose uncompressed pages follow each other with no gap, by
/// channel, then z, then t. That is all that ImageJ opens beyond 4 GiB, or as a virtual stack.
const Driver& hyperstack_driver();

}  // namespace millrace::formats::tiff
