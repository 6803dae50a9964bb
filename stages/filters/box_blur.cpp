#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/box_sums.hpp"
#include "stages/filters/common.hpp"
#include "stages/stacks/depth_filters.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_box_blur(Context& context) {
  const Image& input = context.input();
  const int radius_px = radius_argument(context);
  const int radius_z = radius_z_argument(context).value_or(0);
  const Edge edge = edge_argument(context);
  const auto mean = [&](NodeId node, Edge beyond) {
    return radius_px == 0 ? node : add_box_mean(context, node, radius_px, beyond);
  };
  if (radius_z == 0) {
    return radius_px == 0 ? input : input.filtered_by(add_average(context, input, edge, {mean}));
  }
  const std::vector weights(radius_z + 1, 1.0 / (2 * radius_z + 1));
  return input.filtered_by(add_average_in_depth(
      context, input, edge, weighted_planes(context, input.node, weights, edge), mean));
}

}  // namespace

Definition box_blur_stage() {
  return {.name = "box_blur",
          .summary = "The mean of a square around each pixel",
          .parameters = {radius_parameter(max_box_radius_px, "The square's side is 2 * radius + 1"),
                         edge_parameter(),
                         radius_z_parameter(max_box_radius_px,
                                            "The same along z, in slices; 0 if not given")},
          .same_as = "SciPy's `ndimage.uniform_filter`",
          .examples = {"{radius: 11, edge: mirror}", "{radius: 1, radius_z: 2, edge: zero}"},
          .build = skipping_masked_pixels(build_box_blur, MaskBand::filtered)};
}

}  // namespace millrace::stages
