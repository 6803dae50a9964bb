#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

std::vector<double> range_or_white(const Arguments& arguments, const char* name, double white) {
  return arguments.has(name) ? arguments.numbers(name) : std::vector<double>{0, white};
}

Image build_rescale(Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  Image result = input.computed_by(context.next_id());
  apply_type_argument(context, result.info);
  const double white = result.info.white;
  const std::vector<double> from = range_or_white(arguments, "in_range", input.info.white);
  const std::vector<double> to = range_or_white(arguments, "out_range", white);
  if (from[0] == from[1]) {
    fail(ErrorKind::job, "both ends of in_range are {}; give two different values", from[0]);
  }

  Call call = tone_call("rescale", "rescale_samples", input.info, 8);
  call.arguments.insert(call.arguments.end(),
                        {white, from[0], from[1] - from[0], to[0], to[1] - to[0]});
  context.add({{input.node}}, call);
  if (from != to) {
    result.info.metadata.forget_quantities();
  }
  return result;
}

}  // namespace

Definition rescale_stage() {
  return {
      .name = "rescale",
      .summary = "Maps one range of values to another, and sets the type",
      .parameters = {type_parameter(),
                     {.name = "in_range",
                      .kind = Kind::numbers,
                      .help =
                          "The values that go to the ends of out_range; [0, white] if not given",
                      .count = 2},
                     {.name = "out_range",
                      .kind = Kind::numbers,
                      .help = "[0, the new white] if not given; values may go beyond it",
                      .count = 2}},
      .result = "`type`",
      .examples = {"{type: uint8, in_range: [20, 220]}"},
      .build = build_rescale};
}

}  // namespace millrace::stages
