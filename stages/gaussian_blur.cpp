#include "stages/gaussian_blur.hpp"

#include <utility>

#include "graph/clear_pixels.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/gaussian_blur/interpolation.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

NodeId add_narrow_blur(Context& context, NodeId node, Edge edge, const Gaussian& gaussian) {
  const int radius_px = gaussian.radius_px();
  std::vector<double> weights;
  for (int distance = 0; distance <= radius_px; ++distance) {
    weights.push_back(gaussian.at(distance));
  }
  const auto add_axis = [&](NodeId from, bool vertical) {
    return context.add(
        {neighbourhood(from, vertical ? 0 : radius_px, vertical ? radius_px : 0, edge)},
        {"gaussian_blur",
         "blur_axis",
         {context.node(from).bands, static_cast<int>(vertical), radius_px, weights},
         4.0 * radius_px + 2});
  };
  return add_axis(add_axis(node, false), true);
}

/// Small enough for an integer to be within 1 over its whole range, and a float within 1e-4.
double weight_tolerance(SampleType type) {
  if (traits(type).bytes == 1 || type == SampleType::float32) {
    return 2e-5;
  }
  return traits(type).bytes == 2 ? 6e-6 : 1e-10;
}

NodeId add_wide_blur(Context& context, NodeId node, Edge edge, const Gaussian& gaussian) {
  const int radius_px = gaussian.radius_px();
  auto [strip_px, knots, numbers] =
      interpolation_of(gaussian, weight_tolerance(context.input().info.type));
  const Operand table = context.add_numbers(std::move(numbers));
  const Call call{.file = "wide_blur",
                  .function = "wide_blur_axis",
                  .arguments = {radius_px, strip_px, knots},
                  .cost = (knots + 2) * (2.0 * radius_px / strip_px + 3) / 2,
                  .strip_px = strip_px};
  const NodeId down = context.add({neighbourhood(node, 0, radius_px, edge), table}, call);
  Operand across = neighbourhood(down, radius_px, 0, edge);
  across.transposed = true;
  return context.add({across, table}, call);
}

}  // namespace

Parameter sigma_parameter() {
  return {.name = "sigma",
          .help = "The blur's standard deviation in pixels; it reaches 3 sigma",
          .required = true,
          .minimum = 0,
          .maximum = 1000,
          .above_minimum = true};
}

NodeId add_gaussian_blur(Context& context) {
  const Gaussian gaussian(context.arguments().number("sigma"));
  const Average blur{[&](NodeId node, Edge edge) {
    return gaussian.sigma() < least_interpolated_sigma
               ? add_narrow_blur(context, node, edge, gaussian)
               : add_wide_blur(context, node, edge, gaussian);
  }};
  return add_average(context, context.input(), edge_argument(context), blur);
}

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
