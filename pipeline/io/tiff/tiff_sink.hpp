#pragma once

#include "io/sink.hpp"

namespace millrace::io::tiff {

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format);

std::unique_ptr<Sink> create_sink(const std::filesystem::path& path, const ImageInfo& info,
                                  const OutputFormat& format);

}  // namespace millrace::io::tiff
