#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

// The pixels of a JPEG go straight between libjpeg and their blocks. libvips would clear and copy
// them several times, which makes a photograph take half as long again.
namespace millrace::formats::jpeg {

/// Reads a JPEG as grey, RGB or CMYK, in blocks of whole rows. `file` must outlive the reader.
std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Grid& grid,
                                         std::int64_t bands);

/// Decodes the stream that starts at `offset` and discards its pixels. Returns libjpeg's message
/// about the first damage, or an empty text. `tables` are a TIFF's shared JPEG tables, if any.
std::string find_damage(const storage::File& file, std::int64_t offset,
                        std::span<const unsigned char> tables);

/// Returns nothing if a device cannot decode the file.
std::optional<StreamFormat> stream_format(const storage::File& file);

}  // namespace millrace::formats::jpeg
