#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "stage/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

std::vector<double> range_or_white(const Arguments& arguments, const char* name, double white) {
  return arguments.has(name) ? arguments.numbers(name) : std::vector<double>{0, white};
}

Image build_rescale(Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  SampleType type = input.info.type;
  double white = input.info.white;
  if (arguments.has("type")) {
    type = std::ranges::find(sample_types(), arguments.text("type"), &SampleTraits::name)->type;
    white = default_white(type);
  }
  const std::vector<double> from = range_or_white(arguments, "in_range", input.info.white);
  const std::vector<double> to = range_or_white(arguments, "out_range", white);
  if (from[0] == from[1]) {
    fail(ErrorKind::job, "both ends of in_range are {}; give two different values", from[0]);
  }

  Call call{"rescale", "rescale_samples", tone_arguments(input.info), 8};
  call.arguments.insert(call.arguments.end(),
                        {white, from[0], from[1] - from[0], to[0], to[1] - to[0]});
  Image result = input.computed_by(context.add({{input.node}}, call));
  result.info.type = type;
  result.info.white = white;
  if (traits(type).is_float) {
    result.info.nodata = NAN;
  }
  if (from != to) {
    result.info.metadata.forget_quantities();
  }
  return result;
}

std::vector<std::string> rescale_type_names() {
  std::vector<std::string> names;
  names.reserve(sample_types().size());
  for (const SampleTraits& sample : sample_types()) {
    names.emplace_back(sample.name);
  }
  return names;
}

}  // namespace

Definition rescale_stage() {
  return {
      .name = "rescale",
      .summary = "Maps one range of values to another, and sets the type",
      .parameters = {{.name = "type",
                      .kind = Kind::choice,
                      .help = "The new type, which sets the new white; the input's if not given",
                      .choices = rescale_type_names()},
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
