#pragma once

#include "formats/dataset.hpp"
#include "formats/vips/savers.hpp"
#include "storage/location.hpp"

namespace millrace::formats::vips {

BlockLayout sink_layout(const Saver& saver, const std::filesystem::path& path,
                        const ImageInfo& info, const OutputFormat& format);

std::unique_ptr<DatasetWriter> create_sink(const Saver& saver, const storage::Location& output,
                                           const ImageInfo& info, const OutputFormat& format);

}  // namespace millrace::formats::vips
