#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/gaussian.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_unsharp(Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  const NodeId blurred = add_gaussian_blur(context);
  const Call call{"unsharp",
                  "unsharp",
                  {input.info.bands, arguments.number("amount"), arguments.number("threshold")},
                  5};
  return input.filtered_by(context.add({{input.node}, {blurred}}, call));
}

}  // namespace

Definition unsharp_stage() {
  return {.name = "unsharp",
          .summary = "Sharpens: v + amount * (v - blur)",
          .parameters = {sigma_parameter(),
                         {.name = "amount",
                          .help = "How much of the difference to add",
                          .fallback = 1.0,
                          .minimum = -1000,
                          .maximum = 1000},
                         {.name = "threshold",
                          .help = "A smaller difference than this leaves the sample alone",
                          .fallback = 0.0,
                          .minimum = 0},
                         edge_parameter()},
          .examples = {"1.5"},
          .build = skipping_masked_pixels(build_unsharp, MaskBand::filtered)};
}

}  // namespace millrace::stages
