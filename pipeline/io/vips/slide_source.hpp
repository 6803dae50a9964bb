#pragma once

#include <filesystem>
#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"

// Scanners' own formats, through libvips' OpenSlide loader.
namespace millrace::io::vips {

bool is_slide(const File& file, const ReadOptions& options);

/// One plane, of RGB. What was not scanned has the slide's background colour.
std::unique_ptr<ImageFile> open_slide(File file, const ReadOptions& options);

}  // namespace millrace::io::vips
