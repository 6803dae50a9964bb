#pragma once

#include <memory>
#include "formats/dataset.hpp"
#include "storage/file.hpp"
#include "storage/location.hpp"

// Millrace's own PNG codec, on zlib. docs/architecture.md gives its gain over the libraries.
namespace millrace::formats::png {

/// Whether the rows of a PNG hold its pixels as they are: not interlaced, of 8 or 16 bits, and with
/// no palette or transparent colour. `info` is the image as libvips describes it.
bool has_plain_rows(const storage::File& file, const ImageInfo& info);

/// Reads a PNG that has plain rows, in blocks of whole rows. `file` must outlive the reader.
std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Header& header);

BlockLayout sink_layout(const ImageInfo& info);

/// Writes a PNG, deflating on every core. The image must be one that the format can hold.
std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const ImageInfo& info,
                                           const OutputFormat& format);

}  // namespace millrace::formats::png
