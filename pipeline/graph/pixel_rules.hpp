#pragma once

#include <cstdint>
#include <functional>

#include "graph/context.hpp"

// The host's half of the pixel rules that stages share. The other half is kernels/pixel_rules.cl.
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

/// The description of a result that is 0 or 255, with alpha scaled to match, and nodata 1.
Image two_level_image(const Image& input, NodeId result);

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

}  // namespace millrace::graph
