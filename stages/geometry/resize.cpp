#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/context.hpp"
#include "graph/same_grid.hpp"
#include "stages/builtin.hpp"
#include "stages/geometry/resampling.hpp"
#include "stages/maps/target_grid.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

struct TargetSize {
  Size resized;
  Rect kept;  ///< The whole resized image, unless `fit: cover` crops it.
};

std::int64_t scaled_side(std::int64_t side_px, double scale) {
  const double rounded = std::floor(static_cast<double>(side_px) * scale + 0.5);
  return std::max<std::int64_t>(1, static_cast<std::int64_t>(rounded));
}

TargetSize target_size(const Context& context) {
  const Arguments& arguments = context.arguments();
  const Size from = context.input().info.size;
  const auto scale_to = [](std::int64_t side_px, std::int64_t from_px) {
    return static_cast<double>(side_px) / static_cast<double>(from_px);
  };

  double scale_x = 0;
  double scale_y = 0;
  Size frame{max_side_px * 2, max_side_px * 2};
  if (arguments.has("scale")) {
    scale_x = scale_y = arguments.number("scale");
  } else if (arguments.has("like")) {
    const Size like = context.image(arguments.text("like")).info.size;
    scale_x = scale_to(like.width, from.width);
    scale_y = scale_to(like.height, from.height);
  } else if (!arguments.has("height")) {
    scale_x = scale_y = scale_to(arguments.integer("width"), from.width);
  } else if (!arguments.has("width")) {
    scale_x = scale_y = scale_to(arguments.integer("height"), from.height);
  } else {
    frame = {arguments.integer("width"), arguments.integer("height")};
    scale_x = scale_to(frame.width, from.width);
    scale_y = scale_to(frame.height, from.height);
    if (arguments.text("fit") == "inside") {
      scale_x = scale_y = std::min(scale_x, scale_y);
    } else if (arguments.text("fit") == "cover") {
      scale_x = scale_y = std::max(scale_x, scale_y);
    }
  }
  if (!arguments.flag("enlarge")) {
    scale_x = std::min(scale_x, 1.0);
    scale_y = std::min(scale_y, 1.0);
  }

  const Size resized{scaled_side(from.width, scale_x), scaled_side(from.height, scale_y)};
  if (std::max(resized.width, resized.height) > max_side_px) {
    fail(ErrorKind::job, "the result would be {}x{}; the limit is {} pixels a side", resized.width,
         resized.height, max_side_px);
  }
  const Size kept{std::min(resized.width, frame.width), std::min(resized.height, frame.height)};
  return {resized,
          {(resized.width - kept.width) / 2, (resized.height - kept.height) / 2, kept.width,
           kept.height}};
}

std::string resize_filter(Context& context) {
  if (context.input().info.kind != ImageKind::labels || !context.arguments().is_default("filter")) {
    return context.arguments().text("filter");
  }
  context.mark_revised();
  context.record_choice("nearest");
  return "nearest";
}

/// The pixels get exactly the size that is asked for, so the result may end up to half a pixel
/// short of the input's far sides, or beyond them.
Image resize_to_resolution(Context& context) {
  const Image& input = context.input();
  const std::optional<Affine>& transform = input.info.metadata.georeferencing.transform;
  if (!transform) {
    fail(ErrorKind::job, "the image has no transform, so its pixels have no size on a map");
  }
  const Point pixel = resolution_argument(context.arguments());
  const auto axis = [&](std::int64_t from_px, double wanted, Point step) {
    const double least_step = context.arguments().flag("enlarge") ? 0 : 1;
    const double step_px = std::max(wanted / std::hypot(step.x, step.y), least_step);
    const std::int64_t to_px = side_of_grid(static_cast<double>(from_px) / step_px);
    const double length_px = static_cast<double>(to_px) * step_px;
    const auto whole_px = static_cast<double>(from_px);
    return SampledAxis{from_px, to_px, 0,
                       std::abs(length_px - whole_px) < 1e-6 ? whole_px : length_px};
  };
  const Resampling resampling{axis(input.info.size.width, pixel.x, transform->across),
                              axis(input.info.size.height, pixel.y, transform->down)};
  const Affine to_whole{
      {},
      {resampling.columns.length_px / static_cast<double>(input.info.size.width), 0},
      {0, resampling.rows.length_px / static_cast<double>(input.info.size.height)}};
  const std::string filter = resize_filter(context);
  if ((filter == "mode" && to_whole != Affine{}) ||
      std::max(to_whole.across.x, to_whole.down.y) >= 2) {
    fail(ErrorKind::job,
         "the image is no whole number of such pixels; use warp for this resolution");
  }
  Image result = add_resampled(context, input, filter, resampling);
  result.info = resized(result.info, resampling.size());
  result.info.metadata.georeferencing.remap(to_whole);
  return result;
}

/// Taking only the size of an image that covers other ground would misplace every pixel.
void require_same_ground(const Context& context) {
  const std::string& name = context.arguments().text("like");
  const ImageInfo& model = context.image(name).info;
  const ImageInfo result = resized(context.input().info, model.size);
  if (!is_on_same_grid(result, model)) {
    fail(ErrorKind::job, R"("{0}" covers other ground than the image; use `warp: {{like: {0}}}`)",
         name);
  }
}

Image resize_planes(Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  const std::array ways{arguments.has("scale"), arguments.has("like"), arguments.has("resolution"),
                        arguments.has("width") || arguments.has("height")};
  if (std::ranges::count(ways, true) == 0 && arguments.has("scale_z")) {
    return input;
  }
  if (std::ranges::count(ways, true) != 1) {
    fail(ErrorKind::job, "give just one of: scale; like; resolution; width, height or both");
  }
  if (arguments.has("resolution")) {
    return resize_to_resolution(context);
  }
  if (arguments.has("like")) {
    require_same_ground(context);
  }
  const TargetSize target = target_size(context);
  Image result = add_resampled(context, input, resize_filter(context),
                               Resampling::of_whole(input.info.size, target.resized));
  if (target.kept.size() != target.resized) {
    result.node = context.add_crop(result.node, target.kept);
  }
  result.info = cropped(resized(result.info, target.resized), target.kept);
  return result;
}

Image build_resize(Context& context) {
  const Arguments& arguments = context.arguments();
  Image result = resize_planes(context);
  if (!arguments.has("scale_z")) {
    return result;
  }
  const double scale = arguments.number("scale_z");
  const std::int64_t depth = scaled_side(context.node(result.node).axes.size_along('Z'),
                                         arguments.flag("enlarge") ? scale : std::min(scale, 1.0));
  if (const std::int64_t planes = depth * context.node(result.node).axes.size_along('T');
      planes > max_planes) {
    fail(ErrorKind::job, "the result would have {} planes; the limit is {}", planes, max_planes);
  }
  return add_resampled_in_depth(context, result, resize_filter(context), depth);
}

}  // namespace

Definition resize_stage() {
  return {
      .name = "resize",
      .summary = "Changes the size, with antialiasing when it shrinks",
      .parameters = {{.name = "scale",
                      .help = "Multiplies both sides",
                      .minimum = 0,
                      .maximum = max_side_px,
                      .above_minimum = true},
                     {.name = "like", .kind = Kind::image, .help = "Takes this image's size"},
                     resolution_parameter(
                         "A pixel's side, or its width and height, in the units of the map"),
                     pixels_parameter("width", 1, "Alone, it keeps the aspect"),
                     pixels_parameter("height", 1, "Alone, it keeps the aspect"),
                     {.name = "fit",
                      .kind = Kind::choice,
                      .help = "With both sides: fit inside, cover and crop the middle, or stretch",
                      .fallback = std::string("inside"),
                      .choices = {"inside", "cover", "stretch"}},
                     {.name = "enlarge",
                      .kind = Kind::boolean,
                      .help = "Whether a side may grow",
                      .fallback = true},
                     {.name = "filter",
                      .kind = Kind::choice,
                      .help = "How samples are weighted; mode takes the commonest. For labels "
                              "the default is nearest",
                      .fallback = std::string("lanczos3"),
                      .choices = {"lanczos3", "cubic", "linear", "box", "nearest", "mode"}},
                     {.name = "scale_z",
                      .help = "Multiplies the number of slices of a stack",
                      .minimum = 0,
                      .maximum = max_planes,
                      .above_minimum = true}},
      .same_as = "Pillow's `resize` of a float image",
      .examples = {"0.7", "1.7", "{scale: 0.4, filter: mode}"},
      .build = build_resize};
}

}  // namespace millrace::stages
