#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg {

/// Reads a JPEG as grey, RGB or CMYK, in blocks of whole rows. `file` outlives it.
std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Grid& grid,
                                         std::int64_t bands);

/// Decodes the stream that starts at `offset` and discards its pixels. Returns libjpeg's words for
/// the first damage, or an empty text. `tables` are those that a TIFF keeps apart, if any.
std::string find_damage(const storage::File& file, std::int64_t offset,
                        std::span<const unsigned char> tables);

}  // namespace millrace::formats::jpeg
