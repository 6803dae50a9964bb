#pragma once

#include <cstdint>

#include "core/image_info.hpp"
#include "storage/file.hpp"

namespace millrace::formats {

/// Refuses a header whose size or bands are past the limits.
void check_limits(const storage::File& file, const ImageInfo& info);

/// Refuses a `level` that is not among the image's `count`.
void check_level(const storage::File& file, int level, std::int64_t count);

/// The height of a full-width block of about 512 KiB: at least one row, and at most all.
std::int64_t rows_per_block(const ImageInfo& info);

/// How many bands the colour itself takes.
int colour_bands(Colour colour);

}  // namespace millrace::formats
