#pragma once

#include <array>

namespace millrace {

/// What GDAL appends to an image's name, for the files that hold its overviews, its mask and its
/// other metadata. They describe the pixels, so they are removed when an output replaces those.
constexpr std::array sidecar_endings{".ovr",     ".OVR",         ".ovr.ovr", ".ovr.aux.xml",
                                     ".ovr.msk", ".msk",         ".MSK",     ".msk.ovr",
                                     ".aux.xml", ".msk.aux.xml", ".aux"};

}  // namespace millrace
