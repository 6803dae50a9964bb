#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_gamma(Context& context) {
  const Image& input = context.input();
  Call call = tone_call("gamma", "apply_gamma", input.info, 40);
  call.arguments.emplace_back(input.info.colour == Colour::cmyk ? 4 : 0);
  call.arguments.emplace_back(1 / context.arguments().number("gamma"));
  Image result = input.computed_by(context.add({{input.node}}, call));
  result.info.metadata.forget_quantities();
  return result;
}

}  // namespace

Definition gamma_stage() {
  return {.name = "gamma",
          .summary = "Brightens or darkens: white * (v / white) ^ (1 / gamma)",
          .parameters = {{.name = "gamma",
                          .help = "Above 1 brightens",
                          .required = true,
                          .minimum = 0.001,
                          .maximum = 1000}},
          .examples = {"2.2"},
          .build = build_gamma};
}

}  // namespace millrace::stages
