#include "stages/gaussian_blur.hpp"

#include <cmath>

#include "stage/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

/// By distance from the centre, cut at 3 sigma.
std::vector<double> gaussian_weights(double sigma) {
  const long radius_px = std::lround(3 * sigma);
  std::vector<double> weights{1};
  double total = 1;
  for (long distance = 1; distance <= radius_px; ++distance) {
    const double deviations = static_cast<double>(distance) / sigma;
    weights.push_back(std::exp(-deviations * deviations / 2));
    total += 2 * weights.back();
  }
  for (double& weight : weights) {
    weight /= total;
  }
  return weights;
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
  const std::vector<double> weights = gaussian_weights(context.arguments().number("sigma"));
  const int radius_px = static_cast<int>(weights.size()) - 1;
  const auto blur_axis = [&](NodeId node, Edge edge, bool vertical) {
    return context.add(
        {neighbourhood(node, vertical ? 0 : radius_px, vertical ? radius_px : 0, edge)},
        {"gaussian_blur",
         "blur_axis",
         {context.node(node).bands, static_cast<int>(vertical), radius_px, weights},
         4.0 * radius_px + 2});
  };
  const Average blur{
      [&](NodeId node, Edge edge) { return blur_axis(blur_axis(node, edge, false), edge, true); }};
  return add_average(context, context.input(), edge_argument(context), blur);
}

Definition gaussian_blur_stage() {
  return {.name = "gaussian_blur",
          .summary = "Blurs with a Gaussian",
          .parameters = {sigma_parameter(), edge_parameter()},
          .build = [](Context& context) {
            return context.input().computed_by(add_gaussian_blur(context));
          }};
}

}  // namespace millrace::stages
