#pragma once

#include <functional>

#include "graph/context.hpp"

// A pixel is clear if its alpha is 0. A stage that must skip clear pixels turns them into nodata,
// follows its rule for nodata, and turns what stays missing back into clear pixels. The kernels
// are in kernels/clear_pixels.cl.
namespace millrace::graph {

/// Whether alpha only marks missing pixels, and so is no weight: see Alpha::is_mask.
bool has_alpha_mask(const ImageInfo& info);

/// The image with nodata in every band of its clear pixels, and with its alpha as an ordinary
/// band. An image without alpha is returned as it is.
Image clear_to_nodata(Context& context, const Image& image);

/// The reverse, for an image with alpha: a pixel whose alpha is nodata becomes clear. Its missing
/// colours become 0, unless the image has a nodata value or a mask.
NodeId add_nodata_to_clear(Context& context, const Image& image);

/// For an image with an alpha mask: raises alpha to the least value that is not stored as 0, so
/// that no valid pixel is lost. Missing pixels must have nodata in their alpha, not 0.
NodeId add_nonzero_mask(Context& context, const Image& image);

/// Keeps the valid pixels of an alpha mask valid, for a stage that has scaled it to a new white.
void protect_rescaled_mask(Context& context, Image& result);

/// What a filter does with the band of an alpha mask, which may hold data such as infrared.
enum class MaskBand { filtered, unchanged };

using Build = std::function<Image(Context&)>;

/// Wraps a filter's Definition::build, so that the pixels which an alpha mask marks as missing
/// follow the filter's rule for nodata, and all other pixels weigh alike.
Build skipping_masked_pixels(Build build, MaskBand mask_band);

}  // namespace millrace::graph
