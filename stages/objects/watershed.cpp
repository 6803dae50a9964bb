#include "core/error.hpp"
#include "graph/same_grid.hpp"
#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image flood_relief(Context& context) {
  const Arguments& arguments = context.arguments();
  if (!arguments.is_default("min_distance")) {
    fail(ErrorKind::job, "min_distance finds its own markers; give it or markers, not both");
  }
  const Image& relief = context.input();
  SameGrid grid;
  grid.add("the relief", relief.info);
  const auto node_of = [&](const std::string& parameter) {
    const Image& image = context.image(arguments.text(parameter));
    grid.add(arguments.text(parameter), image.info);
    if (image.info.bands != 1) {
      fail(ErrorKind::job, "{} must have one band, but has {}", parameter, image.info.bands);
    }
    return image.node;
  };
  const NodeId markers = node_of("markers");
  const bool has_mask = arguments.has("mask");
  const NodeId both = context.add(
      relief.info.size, 2, {{relief.node}, {markers}, {has_mask ? node_of("mask") : markers}},
      {.file = "objects", .function = "marked_relief", .arguments = {int{has_mask}}});
  context.prefer_float64();
  return add_labelling(context, both, objects::flood_relief_function(context.float_type()));
}

Image build_watershed(Context& context) {
  if (context.arguments().has("markers")) {
    return flood_relief(context);
  }
  if (context.arguments().has("mask")) {
    fail(ErrorKind::job, "mask goes with markers; without those, the stage's image is the mask");
  }
  return add_labelling(
      context, add_mask_codes(context, objects::MaskCode::background),
      objects::split_objects_function(context.arguments().integer("min_distance")));
}

}  // namespace

Definition watershed_stage() {
  Parameter min_distance =
      pixels_parameter("min_distance", 1, "The least distance between the centres of two objects");
  min_distance.fallback = 5.0;
  return {.name = "watershed",
          .summary =
              "Splits and labels the touching objects of a mask, or floods a relief from markers",
          .parameters = {min_distance,
                         {.name = "markers",
                          .kind = Kind::image,
                          .help = "Labels, which spread over the stage's image from low to high"},
                         {.name = "mask",
                          .kind = Kind::image,
                          .help = "The markers spread only where this is not 0"}},
          .takes = Takes::one_band,
          .result = "uint32",
          .same_as = "scikit-image's `watershed`, with `peak_local_max` on the distances",
          .examples = {"7", "{markers: grey, mask: grey}"},
          .takes_volumes = true,
          .build = build_watershed};
}

}  // namespace millrace::stages
