#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"

namespace millrace::io::tiff {

/// Whether the file begins as a TIFF or a BigTIFF does.
bool recognises(const File& file);

std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& options);

}  // namespace millrace::io::tiff
