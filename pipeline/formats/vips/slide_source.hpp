#pragma once

#include <filesystem>
#include <memory>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

// Scanners' own formats, through libvips' OpenSlide loader.
namespace millrace::formats::vips {

bool is_slide(const storage::File& file, const PathSandbox* sandbox);

/// One plane, of RGB. What was not scanned has the slide's background colour.
std::unique_ptr<Dataset> open_slide(storage::File file, const PathSandbox* sandbox,
                                    const ReadOptions& options);

}  // namespace millrace::formats::vips
