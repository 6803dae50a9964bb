#pragma once

#include <cstdint>
#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"

namespace millrace::io::jpeg {

/// Reads a JPEG as grey, RGB or CMYK, in blocks of whole rows. `file` outlives it.
std::unique_ptr<BlockReader> make_reader(const File& file, const Grid& grid, std::int64_t bands);

}  // namespace millrace::io::jpeg
