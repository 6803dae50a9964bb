#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/box_sums.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_box_blur(Context& context) {
  const Image& input = context.input();
  const int radius_px = radius_argument(context);
  if (radius_px == 0) {
    return input;
  }
  const Average mean{
      [&](NodeId node, Edge edge) { return add_box_mean(context, node, radius_px, edge); }};
  return input.filtered_by(add_average(context, input, edge_argument(context), mean));
}

}  // namespace

Definition box_blur_stage() {
  return {.name = "box_blur",
          .summary = "The mean of a square around each pixel",
          .parameters = {radius_parameter(max_box_radius_px, "The square's side is 2 * radius + 1"),
                         edge_parameter()},
          .same_as = "SciPy's `ndimage.uniform_filter`",
          .examples = {"{radius: 11, edge: mirror}"},
          .build = skipping_masked_pixels(build_box_blur, MaskBand::filtered)};
}

}  // namespace millrace::stages
