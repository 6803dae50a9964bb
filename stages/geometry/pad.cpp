#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/geometry/padding.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Returns the result's rectangle in the input's coordinates.
Rect padded_rect(const Arguments& arguments, Size size) {
  if (arguments.values().size() == 1) {
    fail(ErrorKind::job, "give margin, or any of left, top, right and bottom");
  }
  const auto side_px = [&](const char* side) {
    const char* name = arguments.has(side) ? side : "margin";
    return arguments.has(name) ? arguments.integer(name) : 0;
  };
  return {-side_px("left"), -side_px("top"), side_px("left") + size.width + side_px("right"),
          side_px("top") + size.height + side_px("bottom")};
}

Image build_pad(Context& context) {
  Image image = context.input();
  const Rect padded = padded_rect(context.arguments(), image.info.size);
  const bool is_missing = context.arguments().text("edge") == "nodata";
  image.node = add_padding(
      context, image.node, padded, edge_argument(context).mode,
      {.is_missing = is_missing || image.info.nodata == 0.0, .marks_missing = is_missing});
  image.info = cropped(image.info, padded);
  if (is_missing) {
    record_missing_pixels(context, image);
  }
  return image;
}

}  // namespace

Definition pad_stage() {
  Parameter edge = edge_parameter();
  edge.choices.emplace_back("nodata");
  edge.help += "; nodata makes the border missing";
  return {
      .name = "pad",
      .summary = "Adds a border",
      .parameters = {pixels_parameter("margin", 0, "Pixels to add to each side that is not named"),
                     pixels_parameter("left", 0, "Columns to add before the first"),
                     pixels_parameter("top", 0, "Rows to add before the first"),
                     pixels_parameter("right", 0, "Columns to add after the last"),
                     pixels_parameter("bottom", 0, "Rows to add after the last"), edge},
      .same_as = "`numpy.pad`, with the modes `edge`, `symmetric` and `constant`",
      .examples = {"{margin: 9, top: 0}", "{left: 100, bottom: 7, edge: mirror}",
                   "{margin: 8, edge: zero}", "{margin: 3, edge: nodata}"},
      .build = build_pad};
}

}  // namespace millrace::stages
