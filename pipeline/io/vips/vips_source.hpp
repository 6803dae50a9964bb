#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"

namespace millrace::io::vips {

/// For any file that is not a TIFF.
std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& options);

}  // namespace millrace::io::vips
