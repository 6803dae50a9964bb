#pragma once

#include "core/pixel_view.hpp"

namespace millrace {

/// As copy_overlap, for a target that no core will read soon, such as a buffer for the bus. Where
/// the processor can, it writes past the cache, and so need not first read what it overwrites.
void stream_overlap(const PixelView& from, const PixelView& to);

}  // namespace millrace
