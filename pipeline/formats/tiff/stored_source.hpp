#pragma once

#include <memory>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {

/// The samples of one or more directories as the bands of one image, widened but with their
/// stored values. The directories agree in their segments and type, and `info` describes them all.
/// An absent segment reads as its band's `absent_values`.
std::unique_ptr<BlockSource> open_stored(std::vector<Storage> channels, const ImageInfo& info,
                                         std::vector<double> absent_values,
                                         std::int64_t host_budget_bytes);

}  // namespace millrace::formats::tiff
