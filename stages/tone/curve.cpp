#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/tone/piecewise.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_curve(Context& context) {
  const Image& input = context.input();
  const Matrix& points = checked_knots(context.arguments(), "points", 2, "[in, out]");
  Call call = tone_call("curve", "apply_curve", input.info, knots_cost(points));
  call.arguments.emplace_back(static_cast<int>(points.size()));
  Image result = input.computed_by(context.add({{input.node}, add_knots(context, points)}, call));
  result.info.metadata.forget_quantities();
  return result;
}

}  // namespace

Definition curve_stage() {
  return {.name = "curve",
          .summary = "Maps values along straight lines between points",
          .parameters = {{.name = "points",
                          .kind = Kind::matrix,
                          .help = "Rows of [in, out] in stored values, by rising `in`; the curve "
                                  "is level beyond the ends",
                          .required = true}},
          .same_as = "NumPy's `interp`",
          .examples = {"[[0, 0], [64, 40], [192, 215], [255, 255]]"},
          .build = build_curve};
}

}  // namespace millrace::stages
