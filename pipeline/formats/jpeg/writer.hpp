#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "storage/location.hpp"

// Writes a JPEG file of 1 or 3 bands. Each block is a restart interval, so blocks are encoded side
// by side, on the host or on a device, and written in turn.
namespace millrace::formats::jpeg {

BlockLayout sink_layout(const ImageInfo& info, const OutputFormat& format);

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const ImageInfo& info,
                                           const OutputFormat& format);

}  // namespace millrace::formats::jpeg
