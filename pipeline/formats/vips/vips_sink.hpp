#pragma once

#include "formats/sink.hpp"
#include "formats/vips/savers.hpp"

namespace millrace::formats::vips {

BlockLayout sink_layout(const Saver& saver, const std::filesystem::path& path,
                        const ImageInfo& info, const OutputFormat& format);

std::unique_ptr<DatasetWriter> create_sink(const Saver& saver, const std::filesystem::path& path,
                                           const ImageInfo& info, const OutputFormat& format);

}  // namespace millrace::formats::vips
