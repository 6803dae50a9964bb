#pragma once

#include <memory>
#include <vector>

#include "io/source.hpp"
#include "io/tiff/storage.hpp"

namespace millrace::io::tiff {

/// The samples of one or more directories as the bands of one image, widened but with their
/// stored values. The directories agree in their segments and type, and `info` describes them all.
/// An absent segment reads as its band's `absent_values`.
std::unique_ptr<Source> open_stored(std::vector<Storage> channels, const ImageInfo& info,
                                    std::vector<double> absent_values,
                                    std::int64_t host_budget_bytes);

}  // namespace millrace::io::tiff
