#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "storage/file.hpp"

// The usual PNG, whose rows hold its pixels as they are: not interlaced, of 8 or 16 bits, and with
// no palette or clear colour.
namespace millrace::formats::png {

/// `info` is what libvips makes of the file.
bool has_plain_rows(const storage::File& file, const ImageInfo& info);

/// For such a file, in blocks of whole rows. `file` and `header` outlive it.
std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Header& header);

}  // namespace millrace::formats::png
