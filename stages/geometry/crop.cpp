#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/context.hpp"
#include "stages/builtin.hpp"
#include "stages/maps/target_grid.hpp"
#include "stages/stacks/plane_windows.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

bool crops_planes(const Arguments& arguments) {
  return arguments.has("z") || arguments.has("depth") || arguments.has("t") ||
         arguments.has("duration");
}

/// Keeps the planes that the parameters `start` and `length` give along an axis.
NodeId add_cropped_planes(Context& context, NodeId node, char axis, const char* start,
                          const char* length) {
  const Arguments& arguments = context.arguments();
  const std::int64_t size = context.node(node).axes.size_along(axis);
  const std::int64_t first = arguments.has(start) ? arguments.integer(start) : 0;
  const std::int64_t count =
      arguments.has(length) ? arguments.integer(length) : std::max<std::int64_t>(size - first, 1);
  if (first + count > size) {
    fail(ErrorKind::job, "{} reaches {}, but the last is {}, counted from 0", start,
         first + count - 1, size - 1);
  }
  return count == size ? node : add_plane_range(context, node, axis, first, count);
}

Parameter planes_parameter(std::string name, int minimum, std::string help) {
  Parameter parameter = pixels_parameter(std::move(name), minimum, std::move(help));
  parameter.maximum = max_planes;
  return parameter;
}

Rect cropped_part(const Context& context) {
  const Arguments& arguments = context.arguments();
  const Size size = context.input().info.size;
  const bool has_box =
      arguments.has("x") || arguments.has("y") || arguments.has("width") || arguments.has("height");
  const int ways = int{arguments.has("margin")} + int{has_box} + int{arguments.has("bounds")};
  if (ways > 1 || (ways == 0 && !crops_planes(arguments))) {
    fail(ErrorKind::job, "give either margin, or x, y, width and height, or bounds");
  }
  if (arguments.has("bounds")) {
    return pixels_in_bounds(context);
  }
  if (arguments.has("crs")) {
    fail(ErrorKind::job, "crs is the CRS of bounds, so give those too");
  }
  if (arguments.has("margin")) {
    const std::int64_t margin_px = arguments.integer("margin");
    const Rect part = Rect::of(size).grown(-margin_px, -margin_px);
    if (part.empty()) {
      fail(ErrorKind::job, "a margin of {} leaves nothing of a {}x{} image", margin_px, size.width,
           size.height);
    }
    return part;
  }
  const auto given_or = [&](const char* name, std::int64_t otherwise) {
    return arguments.has(name) ? arguments.integer(name) : otherwise;
  };
  Rect part{given_or("x", 0), given_or("y", 0)};
  part.width = given_or("width", std::max<std::int64_t>(size.width - part.x, 1));
  part.height = given_or("height", std::max<std::int64_t>(size.height - part.y, 1));
  if (!Rect::of(size).contains(part)) {
    fail(ErrorKind::job, "{}x{} at {},{} reaches outside the {}x{} image", part.width, part.height,
         part.x, part.y, size.width, size.height);
  }
  return part;
}

Image build_crop(Context& context) {
  Image image = context.input();
  const Rect part = cropped_part(context);
  image.node = context.add_crop(image.node, part);
  image.node = add_cropped_planes(context, image.node, 'Z', "z", "depth");
  image.node = add_cropped_planes(context, image.node, 'T', "t", "duration");
  image.info = cropped(image.info, part);
  return image;
}

}  // namespace

Definition crop_stage() {
  return {.name = "crop",
          .summary = "Cuts out a rectangle or some planes, and reads only what that needs",
          .parameters =
              {pixels_parameter("margin", 0, "Pixels to cut from every side"),
               pixels_parameter("x", 0, "The first column; 0 if not given"),
               pixels_parameter("y", 0, "The first row; 0 if not given"),
               pixels_parameter("width", 1, "To the right edge if not given"),
               pixels_parameter("height", 1, "To the bottom edge if not given"),
               bounds_parameter(
                   "West, south, east and north on the map; the pixels that they touch are kept"),
               crs_parameter("The CRS of the bounds; the image's own if not given"),
               planes_parameter("z", 0, "The first slice of a stack; 0 if not given"),
               planes_parameter("depth", 1, "To the last slice if not given"),
               planes_parameter("t", 0, "The first time point; 0 if not given"),
               planes_parameter("duration", 1, "In time points; to the last if not given")},
          .examples = {"{x: 3, y: 5, width: 17, height: 11}", "2"},
          .build = build_crop};
}

}  // namespace millrace::stages
