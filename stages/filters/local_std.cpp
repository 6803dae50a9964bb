#include <cmath>

#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/box_sums.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_local_std(Context& context) {
  const Image& input = context.input();
  const int radius_px = radius_argument(context);
  const NodeId moments =
      add_box_moments(context, input.node, input.may_be_missing, radius_px, edge_argument(context));
  const Call call{"local_std", "local_std", moments_arguments(input, radius_px), 12};
  Image result = input.computed_by(context.add({{input.node}, {moments}}, call));
  result.info.type = precise_float_image(context, input, result.node).info.type;
  result.info.nodata = NAN;
  forget_offsets(result.info);
  for (BandMetadata& band : result.info.metadata.bands) {
    band.scale = std::abs(band.scale);
  }
  return result;
}

}  // namespace

Definition local_std_stage() {
  return {.name = "local_std",
          .summary = "The standard deviation of a square around each pixel, band by band",
          .parameters = {radius_parameter(max_box_radius_px, "The square's side is 2 * radius + 1"),
                         edge_parameter()},
          .result = "float32, or float64 at that precision",
          .same_as = "SciPy's `ndimage.generic_filter` with `numpy.std`",
          .examples = {"2"},
          .build = skipping_masked_pixels(build_local_std, MaskBand::unchanged)};
}

}  // namespace millrace::stages
