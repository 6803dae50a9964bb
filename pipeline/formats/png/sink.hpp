#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "storage/location.hpp"

// PNG, deflated on every core. The image must be one that the format holds.
namespace millrace::formats::png {

BlockLayout sink_layout(const ImageInfo& info);

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const ImageInfo& info,
                                           const OutputFormat& format);

}  // namespace millrace::formats::png
