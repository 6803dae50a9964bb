#include <fmt/format.h>

#include <cmath>

#include "stage/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/terrain/ground.hpp"
#include "stages/terrain/relief.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

/// gdaldem takes pixels for squares when it works out a direction, and so does this on a map.
Affine square_steps(Context& context, const Affine& steps) {
  const double width = std::hypot(steps.across.x, steps.across.y);
  const double height = std::hypot(steps.down.x, steps.down.y);
  if (std::abs(width / height - 1) > 0.01) {
    context.warn(
        fmt::format("the pixels are {:.4g} by {:.4g}, but count as squares, as in gdaldem; for "
                    "true directions, make them square with `resize`",
                    width, height));
  }
  return steps.after({{}, {1 / width, 0}, {0, 1 / height}});
}

Image build_aspect(Context& context) {
  const Ground ground(context);
  GroundSteps steps = [ground](std::int64_t row) { return ground.steps_at(row); };
  if (!ground.is_geographic()) {
    steps = [square = square_steps(context, ground.steps_at(0))](std::int64_t) { return square; };
  }
  Image result = add_relief(context, steps, {"terrain", "aspect_degrees", {}, 90});
  result.info.white = 360;
  result.may_be_missing = true;
  return result;
}

}  // namespace

Definition aspect_stage() {
  return {
      .name = "aspect",
      .summary =
          "The way that a slope faces, in degrees clockwise from north; nodata where it is flat",
      .parameters = {edge_parameter()},
      .takes = Takes::one_band,
      .result = "float32",
      .same_as = "`gdaldem aspect`",
      .examples = {"{}"},
      .build = build_aspect};
}

}  // namespace millrace::stages
