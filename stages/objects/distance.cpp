#include <cmath>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

objects::Spacing spacing_on_map(const Georeferencing& ground) {
  const auto [origin, across, down] = ground.transform.value();
  const objects::Spacing spacing{std::hypot(across.x, across.y), std::hypot(down.x, down.y)};
  const double cosine = (across.x * down.x + across.y * down.y) / (spacing.x * spacing.y);
  if (ground.is_geographic() || std::abs(cosine) > 1e-9) {
    fail(ErrorKind::job,
         "physical distances need rectangular pixels in a projected CRS; warp the image first");
  }
  return spacing;
}

objects::Spacing physical_spacing(const Context& context) {
  const Metadata& metadata = context.input().info.metadata;
  const StackAxes& axes = context.node(context.input().node).axes;
  const bool has_depth = axes.size_along('Z') > 1 && !axes.has_plain_pages;
  if (metadata.georeferencing.transform && !has_depth) {
    return spacing_on_map(metadata.georeferencing);
  }
  if (!metadata.pixel_size) {
    fail(ErrorKind::job, "physical is true, but the image does not state the size of its pixels");
  }
  const std::optional<double> step_um = has_depth ? axes.z->axis.step_um() : 1.0;
  if (!step_um) {
    fail(ErrorKind::job,
         "physical is true, but the stack does not state the step between its slices");
  }
  return {metadata.pixel_size->width_um, metadata.pixel_size->height_um, *step_um};
}

Image build_distance(Context& context) {
  const Arguments& arguments = context.arguments();
  const Image& input = context.input();
  const objects::SharedFunction function = objects::distance_function(
      arguments.flag("physical") ? physical_spacing(context) : objects::Spacing{},
      arguments.has("max") ? arguments.number("max") : INFINITY);
  const bool keeps_missing = !has_zero_as_nodata(context);
  const NodeId codes = add_mask_codes(
      context, keeps_missing ? objects::MaskCode::missing : objects::MaskCode::background);
  const NodeId distances = add_volume_function(context, codes, function, SampleType::float32);
  Image result = new_quantity(input, distances, SampleType::float32, ImageKind::measurement);
  if (input.may_be_missing && keeps_missing) {
    allow_missing_samples(result);
  }
  return result;
}

}  // namespace

Definition distance_stage() {
  return {
      .name = "distance",
      .summary = "The Euclidean distance from each pixel to the nearest one that is 0",
      .parameters = {{.name = "max",
                      .help = "Greater distances become this; unlimited if not given",
                      .minimum = 0,
                      .above_minimum = true},
                     {.name = "physical",
                      .kind = Kind::boolean,
                      .help = "Measures in the units of the map, or else in µm, and not in pixels",
                      .fallback = false}},
      .takes = Takes::one_band,
      .result = "float32",
      .same_as = "SciPy's `ndimage.distance_transform_edt`",
      .examples = {"{max: 50}", "{max: 300, physical: true}"},
      .takes_volumes = true,
      .build = build_distance};
}

}  // namespace millrace::stages
