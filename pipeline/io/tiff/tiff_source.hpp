#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"

namespace millrace::io::tiff {

/// Whether the file begins as a TIFF or a BigTIFF does.
bool recognises(const File& file);

/// Whether a TIFF is a scanner's slide that only OpenSlide reads rightly. It looks at the first
/// directory alone.
bool is_vendor_slide(const File& file);

std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& options);

}  // namespace millrace::io::tiff
