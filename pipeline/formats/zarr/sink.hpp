#pragma once

#include <memory>

#include "formats/parts.hpp"
#include "storage/location.hpp"

namespace millrace::formats::zarr {

/// Begins an OME-Zarr image. Throws ErrorKind::job if the planes of `stack` are not one array.
std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format);

/// Begins a run's share of the draft that `format` names. `part` must outlive the writer.
std::unique_ptr<PartWriter> part_writer(PartFile& part, const storage::Location& output,
                                        const Stack& stack, const OutputFormat& format);

}  // namespace millrace::formats::zarr
