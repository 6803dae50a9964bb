#pragma once

#include <string>
#include <vector>

#include "core/output_format.hpp"
#include "formats/dataset.hpp"

namespace millrace::formats::tiff {

/// The ImageDescriptions of the first plane's levels, which tell readers how a file's pages make up
/// its images: OME-XML, or for another layout the shape and axes as tifffile writes them. Levels
/// with nothing to tell are left off the end.
std::vector<std::string> stack_descriptions(const std::string& name, const Stack& stack,
                                            const OutputFormat& format);

}  // namespace millrace::formats::tiff
