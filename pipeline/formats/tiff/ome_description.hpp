#pragma once

#include <functional>
#include <string>

#include "formats/dataset.hpp"

namespace millrace::formats::tiff {

/// The OME-XML of a file that holds `stack`. `levels_of` counts the levels of a group's planes.
std::string ome_description(const Stack& stack,
                            const std::function<int(const ImageInfo&)>& levels_of);

}  // namespace millrace::formats::tiff
