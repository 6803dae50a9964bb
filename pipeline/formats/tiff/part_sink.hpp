#pragma once

#include "formats/dataset.hpp"
#include "formats/parts.hpp"

namespace millrace::formats::tiff {

/// Encodes blocks as the TIFF at `path` will hold them, and adds them to `file`, which outlives it.
std::unique_ptr<BlockSink> part_sink(PartFile& file, Address address,
                                     const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format);

}  // namespace millrace::formats::tiff
