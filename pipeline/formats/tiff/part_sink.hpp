#pragma once

#include "formats/parts/part_file.hpp"
#include "formats/sink.hpp"

namespace millrace::formats::tiff {

/// The entries of one raster.
Entry series_of(Address address, Layer part, int channel = 0);

/// Encodes blocks as the TIFF at `path` will hold them, and adds them to `file`, which outlives it.
std::unique_ptr<BlockSink> part_sink(PartFile& file, Address address,
                                     const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format);

}  // namespace millrace::formats::tiff
