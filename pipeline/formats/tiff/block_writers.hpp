#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "formats/dataset.hpp"
#include "formats/tiff/plane_plan.hpp"

namespace millrace::formats::tiff {

/// Receives the compressed stream of a segment. A block's channel 0 arrives after its other
/// channels.
using SegmentStore =
    std::function<void(int channel, std::int64_t index, std::span<const std::byte>)>;

/// Encodes segments and passes them to `store`. Errors about pixels that the codec cannot hold name
/// `file`.
std::unique_ptr<BlockWriter> encoding_writer(const PlanePlan& plan, Layer layer,
                                             const storage::File& file, SegmentStore store);

/// The most memory that one encoding writer holds.
std::int64_t encoding_writer_bytes(const Coding& coding);

}  // namespace millrace::formats::tiff
