#pragma once

#include <memory>
#include <string_view>

#include "io/file.hpp"
#include "io/source.hpp"

// JPEG 2000 is read through OpenJPEG itself. libvips misplaces an image that does not start at the
// corner of its grid, fails on some orders of tiles, and guesses what bands mean.
namespace millrace::io::jpeg2000 {

/// Whether the first bytes of a file are those of a JP2 file or of a bare codestream.
bool recognises(std::string_view start);

std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& options);

}  // namespace millrace::io::jpeg2000
