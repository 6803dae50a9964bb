#pragma once

#include "io/sink.hpp"
#include "io/vips/savers.hpp"

namespace millrace::io::vips {

BlockLayout sink_layout(const Saver& saver, const std::filesystem::path& path,
                        const ImageInfo& info, const OutputFormat& format);

std::unique_ptr<Sink> create_sink(const Saver& saver, const std::filesystem::path& path,
                                  const ImageInfo& info, const OutputFormat& format);

}  // namespace millrace::io::vips
