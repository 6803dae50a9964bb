#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/gaussian.hpp"

namespace millrace::stages {

using namespace graph;

Definition gaussian_blur_stage() {
  return {
      .name = "gaussian_blur",
      .summary = "Blurs with a Gaussian",
      .parameters = {sigma_parameter(), edge_parameter()},
      .same_as = "SciPy's `ndimage.gaussian_filter(truncate=3)`",
      .examples = {"2", "{sigma: 4, edge: mirror}", "{sigma: 11, edge: mirror}"},
      .build = skipping_masked_pixels(
          [](Context& context) { return context.input().filtered_by(add_gaussian_blur(context)); },
          MaskBand::filtered)};
}

}  // namespace millrace::stages
