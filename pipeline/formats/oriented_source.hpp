#pragma once

#include <filesystem>
#include <memory>

#include "formats/source.hpp"

namespace millrace::formats {

/// The pixels of `source`, turned upright from `orientation`: EXIF's and TIFF's 1 to 8. A large
/// source whose blocks do not suit the turn is first copied to a file in `spool_folder`, or in the
/// system's temporary folder if that is empty.
std::unique_ptr<BlockSource> upright(std::unique_ptr<BlockSource> source, int orientation,
                                     const std::filesystem::path& spool_folder);

}  // namespace millrace::formats
