#include <fmt/format.h>

#include <cmath>

#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/terrain/ground.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Returns the steps in units of a pixel's width, since a bearing depends only on a pixel's shape.
/// Without a transform, the stated resolution gives that shape.
Affine relative_steps(Context& context, const Affine& steps) {
  const Metadata& metadata = context.input().info.metadata;
  const std::optional<Resolution> resolution = metadata.stated_resolution();
  const double stretch =
      resolution && !metadata.georeferencing.transform ? resolution->across / resolution->down : 1;
  const double width = std::hypot(steps.across.x, steps.across.y);
  if (width != stretch * std::hypot(steps.down.x, steps.down.y)) {
    context.mark_revised();
  }
  return steps.after({{}, {1 / width, 0}, {0, stretch / width}});
}

Image build_aspect(Context& context) {
  use_physical_values(context);
  const Ground ground(context);
  GroundSteps steps = [ground](std::int64_t row) { return ground.steps_at(row); };
  if (!ground.is_geographic()) {
    steps = [same = relative_steps(context, ground.steps_at(0))](std::int64_t) { return same; };
  }
  Image result = add_relief(
      context, steps,
      {.file = "terrain", .function = "aspect_degrees", .cost = 90, .marks_missing = true});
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
      .same_as = "`gdaldem aspect`, where pixels are square",
      .examples = {"{}"},
      .build = build_aspect};
}

}  // namespace millrace::stages
