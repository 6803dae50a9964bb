#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

namespace millrace::formats::tiff {

/// Whether the file begins as a TIFF or a BigTIFF does.
bool recognises(const storage::File& file);

/// Whether a TIFF is a scanner's slide that only OpenSlide reads rightly. It looks at the first
/// directory alone.
bool is_vendor_slide(const storage::File& file);

std::unique_ptr<Dataset> open_image(storage::File file, const ReadOptions& options);

}  // namespace millrace::formats::tiff
