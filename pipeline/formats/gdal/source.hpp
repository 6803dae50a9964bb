#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "formats/gdal/description.hpp"

namespace millrace::formats::gdal {

/// Opens some bands of a raster. `header` describes them at the address's level, and gets its
/// layout here.
std::unique_ptr<BlockSource> open_bands(const DatasetAddress& address,
                                        const BandsDescription& description, Header header,
                                        const ReadOptions& options);

/// Opens the mask of those bands, which has `size` at the address's level.
std::unique_ptr<BlockSource> open_mask(const DatasetAddress& address,
                                       const BandsDescription& description, Size size,
                                       const ReadOptions& options);

}  // namespace millrace::formats::gdal
