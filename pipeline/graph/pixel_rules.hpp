#pragma once

#include <cstdint>
#include <functional>

#include "graph/context.hpp"

// The rules for edges, nodata and alpha that stages share. Their kernels are in
// kernels/pixel_rules.cl and kernels/clear_pixels.cl.
namespace millrace::graph {

/// The `edge` parameter of a neighbourhood stage, and its value.
Parameter edge_parameter();
Edge edge_argument(const Context& context);

/// A window that reaches this far to each side of the pixel.
Operand neighbourhood(NodeId node, std::int64_t halo_x_px, std::int64_t halo_y_px, Edge edge);

/// The kernel's `int alpha_band`, which is -1 if there is none.
int alpha_band_of(const ImageInfo& info);

/// The kernel's `int alpha_band` for a blur: the band that weights the others, or -1.
int weighting_band(const ImageInfo& info);

/// A filter that is linear and whose weights add up to 1.
struct Average {
  /// Applies it to every band of a node.
  std::function<NodeId(NodeId, Edge)> apply;
  /// Gives the sample of a node that lies at the centre of each result. Unset if that is the
  /// sample in the same place.
  std::function<NodeId(NodeId)> centre;
};

/// Applies `filter` by the rules: over the valid samples alone, with colour weighted by alpha,
/// and nodata where the centre is. An image with neither nodata nor alpha pays nothing for them.
NodeId add_average(Context& context, const Image& image, Edge edge, const Average& filter);

/// The arguments that start a tone stage's: `int bands, int alpha_band, int associated, real
/// white`, which kernels/pixel_rules.cl makes into a `Tone`.
std::vector<Argument> tone_arguments(const ImageInfo& info);

/// The image with associated alpha taken out of its colour, for a tone stage that measures it.
Image with_straight_colour(Context& context, const Image& image);

/// Adds a call that compares `input` with `levels` and gives 0 or 255. The result is uint8, with
/// its alpha scaled to match, and with 1 as its nodata value.
Image add_binarised(Context& context, const Image& input, const Operand& levels, Call call);

/// Gives an image that has gained missing samples a way to store them, if it has no nodata value:
/// NaN if it is of a floating-point type, and otherwise a mask, unless it has alpha.
void allow_missing_samples(Image& image);

/// The same for an image that has gained whole missing pixels. If it has alpha, they become clear.
void record_missing_pixels(Context& context, Image& image);

/// Image::float_by() in the job's precision, for a result that may need every digit of its input.
Image precise_float_image(Context& context, const Image& model, NodeId result);

/// For a result whose bands the user defines. If they are not as many as before, three are RGB and
/// nothing more is known of them.
void set_band_count(ImageInfo& info, int bands);

/// A stage's optional `type`, and what giving it does to an image: the white is the new type's.
Parameter type_parameter();
void apply_type_argument(const Context& context, ImageInfo& info);

// A pixel is clear if its alpha is 0. A stage that must skip clear pixels converts them to nodata,
// follows its rule for nodata, and converts what stays missing back to clear pixels.

/// Whether alpha only marks missing pixels, and so is no weight: see Alpha::is_mask.
bool has_alpha_mask(const ImageInfo& info);

/// The image with nodata in every band of its clear pixels, and with its alpha as an ordinary
/// band. An image without alpha is returned as it is.
Image clear_to_nodata(Context& context, const Image& image);

/// The reverse, for an image with alpha: a pixel whose alpha is nodata becomes clear. Its missing
/// colours become 0, unless the image has a nodata value or a mask.
NodeId add_nodata_to_clear(Context& context, const Image& image);

/// Keeps the valid pixels of an alpha mask valid, for a stage that has scaled it to a new white.
void protect_rescaled_mask(Context& context, Image& result);

/// What a filter does with the band of an alpha mask, which may hold data such as infrared.
enum class MaskBand { filtered, unchanged };

using Build = std::function<Image(Context&)>;

/// Wraps a filter's Definition::build, so that the pixels which an alpha mask marks as missing
/// follow the filter's rule for nodata, and all other pixels weigh alike.
Build skipping_masked_pixels(Build build, MaskBand mask_band);

}  // namespace millrace::graph
