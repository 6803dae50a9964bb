#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "io/source.hpp"

namespace millrace::io {

/// Converts a run of pixels. The two runs do not overlap, and threads share the function.
using PixelFunction = std::function<void(const std::byte* from, std::byte* to, std::int64_t count)>;

/// The pixels of `source`, converted to the pixels that `info` describes.
std::unique_ptr<Source> converted(std::unique_ptr<Source> source, const ImageInfo& info,
                                  PixelFunction function);

}  // namespace millrace::io
