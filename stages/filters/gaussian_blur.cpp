#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/gaussian.hpp"

namespace millrace::stages {

using namespace graph;

Definition gaussian_blur_stage() {
  Parameter sigma = sigma_parameter();
  sigma.above_minimum = false;  // A blur may be along z alone.
  return {
      .name = "gaussian_blur",
      .summary = "Blurs with a Gaussian",
      .parameters = {sigma,
                     edge_parameter(),
                     {.name = "sigma_z",
                      .help = "The same along z, in slices; 0 if not given",
                      .minimum = 0,
                      .maximum = 1000}},
      .same_as = "SciPy's `ndimage.gaussian_filter(truncate=3)`",
      .examples = {"2", "{sigma: 4, edge: mirror}", "{sigma: 11, edge: mirror}",
                   "{sigma: 2, sigma_z: 1}"},
      .build = skipping_masked_pixels(
          [](Context& context) { return context.input().filtered_by(add_gaussian_blur(context)); },
          MaskBand::filtered)};
}

}  // namespace millrace::stages
