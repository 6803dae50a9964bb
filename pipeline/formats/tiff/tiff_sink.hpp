#pragma once

#include "formats/dataset.hpp"
#include "storage/location.hpp"

namespace millrace::formats::tiff {

/// Whether the file could pass 4 GiB, if nothing in it compressed.
bool needs_big_tiff(const std::string& name, const Stack& stack, const OutputFormat& format);

std::vector<Layer> sink_parts(const std::filesystem::path& path, const ImageInfo& info,
                              const OutputFormat& format);

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer part);

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format);

}  // namespace millrace::formats::tiff
