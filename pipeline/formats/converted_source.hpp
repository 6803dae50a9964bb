#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "formats/source.hpp"

namespace millrace::formats {

/// Converts a run of pixels. The two runs do not overlap, and threads share the function.
using PixelFunction = std::function<void(const std::byte* from, std::byte* to, std::int64_t count)>;

/// The pixels of `source`, converted to the pixels that `info` describes.
std::unique_ptr<BlockSource> converted(std::unique_ptr<BlockSource> source, const ImageInfo& info,
                                       PixelFunction function);

}  // namespace millrace::formats
