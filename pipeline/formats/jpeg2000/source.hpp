#pragma once

#include <memory>
#include <string_view>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

// JPEG 2000 is read through OpenJPEG itself. libvips misplaces an image that does not start at the
// corner of its grid, fails on some orders of tiles, and guesses what bands mean.
namespace millrace::formats::jpeg2000 {

/// Whether the first bytes of a file are those of a JP2 file or of a bare codestream.
bool recognises(std::string_view start);

std::unique_ptr<Dataset> open_image(storage::File file, const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
