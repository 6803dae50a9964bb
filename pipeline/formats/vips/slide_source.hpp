#pragma once

#include <filesystem>
#include <memory>

#include "formats/source.hpp"
#include "storage/file.hpp"

// Scanners' own formats, through libvips' OpenSlide loader.
namespace millrace::formats::vips {

bool is_slide(const storage::File& file, const ReadOptions& options);

/// One plane, of RGB. What was not scanned has the slide's background colour.
std::unique_ptr<Dataset> open_slide(storage::File file, const ReadOptions& options);

}  // namespace millrace::formats::vips
