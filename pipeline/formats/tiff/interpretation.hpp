#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/tiff/pixel_format.hpp"

// From stored values to the pixels that a job sees. `format` is that of each directory whose
// samples a source holds.
namespace millrace::formats::tiff {

/// For each band of `stored`, the stored value that is nodata, or else comes out as 0.
std::vector<double> absent_values(const PixelFormat& format, const ImageInfo& stored);

/// For an image that is no picture: nothing will be stretched or inverted. Its white and its
/// metadata then say how to show it.
void keep_stored_values(PixelFormat& format, ImageInfo& info);

/// Stretches few bits, inverts min-is-white, and turns YCbCr and Lab into RGB; nodata follows.
/// Indices into a palette stay as they are.
std::unique_ptr<BlockSource> interpreted(std::unique_ptr<BlockSource> stored,
                                         const PixelFormat& format);

/// 8-bit RGB, and any further bands. It has no nodata, since two indices may share a colour.
std::unique_ptr<BlockSource> with_palette_expanded(std::unique_ptr<BlockSource> stored,
                                                   const PixelFormat& format);

/// 64-bit ids as uint32. A nodata value that does not fit becomes the highest, and any other such
/// id is an error when it is read.
std::unique_ptr<BlockSource> with_ids_narrowed(std::unique_ptr<BlockSource> stored,
                                               std::string file_name);

/// A mask that is 0 where the first `bands` samples of a pixel are all `missing`, and else 255.
std::unique_ptr<BlockSource> as_mask(std::unique_ptr<BlockSource> stored, int bands,
                                     std::uint64_t missing);

}  // namespace millrace::formats::tiff
