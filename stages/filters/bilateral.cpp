#include <cmath>
#include <numbers>
#include <vector>

#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_bilateral(Context& context) {
  const Image& input = context.input();
  const double sigma = context.arguments().number("sigma");
  const auto radius_px = static_cast<int>(std::lround(3 * sigma));
  const int side_px = 2 * radius_px + 1;
  std::vector<double> gaussian(side_px);
  std::vector<double> exponents(side_px);
  for (int index = 0; index < side_px; ++index) {
    const double sigmas = (index - radius_px) / sigma;
    exponents[index] = -sigmas * sigmas * std::numbers::log2e / 2;
    gaussian[index] = std::exp2(exponents[index]);
  }
  const double sharpness =
      sharpness_of(std::numbers::sqrt2 * context.arguments().number("range_sigma"));
  const Call call{
      "bilateral",
      "bilateral",
      {input.info.bands, weighting_band(input.info), static_cast<int>(may_be_non_finite(input)),
       radius_px, gaussian, exponents, sharpness},
      18.0 * side_px * side_px};
  return input.filtered_by(
      context.add({neighbourhood(input.node, radius_px, radius_px, edge_argument(context))}, call));
}

}  // namespace

Definition bilateral_stage() {
  return {
      .name = "bilateral",
      .summary = "Blurs but keeps edges: Gaussian weights in space and in value, band by band",
      .parameters = {{.name = "sigma",
                      .help = "The standard deviation in space, in pixels; it reaches 3 sigma",
                      .required = true,
                      .minimum = 0,
                      .maximum = 50,
                      .above_minimum = true},
                     {.name = "range_sigma",
                      .help = "The standard deviation in value, in the samples' own units; a much "
                              "larger step is kept",
                      .required = true,
                      .minimum = 0,
                      .above_minimum = true},
                     edge_parameter()},
      .examples = {"{sigma: 1, range_sigma: 25}"},
      .build = skipping_masked_pixels(build_bilateral, MaskBand::filtered)};
}

}  // namespace millrace::stages
