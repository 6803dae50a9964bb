#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/terrain/ground.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_slope(Context& context) {
  use_physical_values(context);
  const Ground ground(context);
  Image result = add_relief(context, [ground](std::int64_t row) { return ground.steps_at(row); },
                            {"terrain", "slope_degrees", {}, 80});
  result.info.white = 90;
  return result;
}

}  // namespace

Definition slope_stage() {
  return {.name = "slope",
          .summary = "The steepness of a model of heights, from 0 to 90 degrees",
          .parameters = {edge_parameter()},
          .takes = Takes::one_band,
          .result = "float32",
          .same_as = "`gdaldem slope`",
          .examples = {"{}"},
          .build = build_slope};
}

}  // namespace millrace::stages
