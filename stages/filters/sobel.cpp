#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_sobel(Context& context) {
  const Image& input = use_physical_values(context);
  const Call call{
      "sobel",
      "sobel",
      {input.info.bands, alpha_band_of(input.info), static_cast<int>(input.may_be_missing)},
      input.may_be_missing ? 60.0 : 45.0};
  return precise_float_image(
      context, input, context.add({neighbourhood(input.node, 1, 1, edge_argument(context))}, call));
}

}  // namespace

Definition sobel_stage() {
  return {.name = "sobel",
          .summary = "The strength of edges: the length of Sobel's gradient, band by band",
          .parameters = {edge_parameter()},
          .result = "float32, or float64 at that precision",
          .same_as = "`numpy.hypot` of SciPy's `ndimage.sobel` along each axis",
          .examples = {"{edge: mirror}"},
          .build = skipping_masked_pixels(build_sobel, MaskBand::unchanged)};
}

}  // namespace millrace::stages
