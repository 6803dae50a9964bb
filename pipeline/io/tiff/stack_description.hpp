#pragma once

#include <string>

#include "core/output_format.hpp"
#include "io/sink.hpp"

namespace millrace::io::tiff {

/// The ImageDescription that tells readers how a file's pages make up its images: OME-XML, or for
/// another layout the shape and axes as tifffile writes them. Empty if there is nothing to tell.
std::string stack_description(const Stack& stack, Layout layout);

}  // namespace millrace::io::tiff
