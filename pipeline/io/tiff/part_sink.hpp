#pragma once

#include "io/parts/part_file.hpp"
#include "io/sink.hpp"

namespace millrace::io::tiff {

/// The entries of one raster.
Entry series_of(Address address, Part part, int channel = 0);

/// Encodes blocks as the TIFF at `path` will hold them, and adds them to `file`, which outlives it.
std::unique_ptr<BlockSink> part_sink(PartFile& file, Address address,
                                     const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format);

}  // namespace millrace::io::tiff
