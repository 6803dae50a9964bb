#pragma once

#include <memory>

#include "core/collection.hpp"
#include "formats/collection/file_set.hpp"

namespace millrace::formats {

/// The files of a collection as one raster. Files are opened as blocks need them, and closed again.
std::unique_ptr<BlockSource> open_atlas(std::shared_ptr<const FileSet> files,
                                        std::shared_ptr<const AtlasLayout> layout,
                                        const ReadOptions& options);

}  // namespace millrace::formats
