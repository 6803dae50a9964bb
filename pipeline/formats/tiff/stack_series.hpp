#pragma once

#include <string_view>

#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {

/// One series: the stack that ImageJ, tifffile or MetaMorph declares, or else the plain pages.
/// Aperio's description adds the pixel size.
Contents read_stack_contents(const Container& tiff, const Pages& pages, const RawDirectory& first,
                             std::string_view description);

}  // namespace millrace::formats::tiff
