#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/tiff/pixel_format.hpp"

// Converts stored values to the pixels that a job sees. Throughout, `format` describes each of the
// directories that `stored` is read from.
namespace millrace::formats::tiff {

/// The stored value that fills a missing tile, for each band: the nodata value if there is one, and
/// otherwise the value that is converted to 0.
std::vector<double> absent_values(const PixelFormat& format, const ImageInfo& stored);

/// Switches off stretching and inversion, for an image that is not a picture. The image's white and
/// its metadata then say how to display it.
void keep_stored_values(PixelFormat& format, ImageInfo& info);

/// Stretches samples of under 8 bits, inverts min-is-white, and converts YCbCr and Lab to RGB. The
/// nodata value is converted with the samples. Palette indices stay as they are.
std::unique_ptr<BlockSource> interpreted(std::unique_ptr<BlockSource> stored,
                                         const PixelFormat& format);

/// Replaces palette indices with 8-bit RGB, and keeps any further bands. The result has no nodata
/// value, since two indices may share a colour.
std::unique_ptr<BlockSource> with_palette_expanded(std::unique_ptr<BlockSource> stored,
                                                   const PixelFormat& format);

/// Narrows 64-bit ids to uint32. A nodata value that does not fit becomes UINT32_MAX. Any other id
/// that does not fit is an error when it is read.
std::unique_ptr<BlockSource> with_ids_narrowed(std::unique_ptr<BlockSource> stored,
                                               std::string file_name);

/// Makes a mask that is 0 where the first `bands` samples of a pixel all equal `missing`, and 255
/// elsewhere.
std::unique_ptr<BlockSource> as_mask(std::unique_ptr<BlockSource> stored, int bands,
                                     std::uint64_t missing);

}  // namespace millrace::formats::tiff
