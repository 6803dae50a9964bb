#pragma once

#include <cstdint>
#include <functional>

#include "graph/context.hpp"

// The rules for edges, nodata and alpha that stages share. Their kernels are in
// kernels/pixel_rules.cl and kernels/clear_pixels.cl.
namespace millrace::graph {

/// Declares the `edge` parameter of a neighbourhood stage. edge_argument() reads its value.
Parameter edge_parameter();
Edge edge_argument(const Context& context);

/// Returns a window on `node` that reaches the given distances to each side of the pixel.
Operand neighbourhood(NodeId node, std::int64_t halo_x_px, std::int64_t halo_y_px, Edge edge);

/// The index of the alpha band, or -1 if there is none.
int alpha_band_of(const ImageInfo& info);

/// The alpha band by which an average must weight the other bands, or -1 if they need no weight.
int weighting_band(const ImageInfo& info);

/// A filter that is linear and whose weights add up to 1.
struct Average {
  /// Applies the filter to every band of a node.
  std::function<NodeId(NodeId, Edge)> apply;
  /// Picks the sample of a node that lies at the centre of each result. Unset if the filter does
  /// not move pixels.
  std::function<NodeId(NodeId)> centre;
  /// If set, it stands in for applying the filter to what `weigh` of kernels/pixel_rules.cl makes
  /// of a node with no alpha.
  std::function<NodeId(NodeId, Edge)> weigh_and_apply;
};

/// Applies `filter` to the valid samples alone, with colour weighted by alpha. The result is nodata
/// where the centre is. An image with neither nodata nor alpha gets no extra work.
NodeId add_average(Context& context, const Image& image, Edge edge, const Average& filter);

/// The first arguments of a tone stage's function: `int bands, int alpha_band, int associated, real
/// white`. kernels/pixel_rules.cl makes a `Tone` from them.
std::vector<Argument> tone_arguments(const ImageInfo& info);

/// Returns the call of a tone stage that maps each band by itself, with the tone_arguments().
Call tone_call(std::string file, std::string function, const ImageInfo& info, double cost);

/// Divides associated (premultiplied) alpha out of the colour, for a tone stage that measures the
/// image.
Image with_straight_colour(Context& context, const Image& image);

/// Adds a call that compares `input` with `levels` and gives 0 or 255. The result is uint8, with
/// its alpha scaled to match, and with 1 as its nodata value.
Image add_binarised(Context& context, const Image& input, const Operand& levels, Call call);

/// Gives an image that has gained missing samples a way to store them, if it has no nodata value:
/// NaN if it is of a floating-point type, and otherwise a mask, unless it has alpha.
void allow_missing_samples(Image& image);

/// Like allow_missing_samples(), for an image that has gained whole missing pixels. If it has
/// alpha, they become clear instead.
void record_missing_pixels(Context& context, Image& image);

/// Like Image::float_by(), but in the job's precision, for a result that may need every digit of
/// its input.
Image precise_float_image(Context& context, const Image& model, NodeId result);

/// Sets the band count of a result whose bands the user defines. If the count changes, alpha and
/// the profile are dropped, and three bands are taken as RGB.
void set_band_count(ImageInfo& info, int bands);

/// Declares a stage's optional `type` parameter. apply_type_argument() gives an image that type and
/// its default white.
Parameter type_parameter();
void apply_type_argument(const Context& context, ImageInfo& info);

// A pixel is clear if its alpha is 0. A stage that must skip clear pixels converts them to nodata,
// follows its rule for nodata, and converts what stays missing back to clear pixels.

/// Whether alpha only marks missing pixels, and is not a weight: see Alpha::is_mask.
bool has_alpha_mask(const ImageInfo& info);

/// Makes every band of a clear pixel nodata, and makes alpha an ordinary band. An image without
/// alpha is returned as it is.
Image clear_to_nodata(Context& context, const Image& image);

/// Returns the only band of an image, which is missing wherever any alpha is 0. Throws
/// ErrorKind::job if there are more bands.
Image only_band(Context& context, const Image& image);

/// Reverses clear_to_nodata(): a pixel whose alpha is nodata becomes clear. Its missing colours
/// become 0, unless the image has a nodata value or a mask.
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
