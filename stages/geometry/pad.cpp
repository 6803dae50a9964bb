#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/geometry/mirroring.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Returns the least and the greatest index of the image that the padded indices `first` to `last`
/// repeat.
std::pair<std::int64_t, std::int64_t> repeated_range(std::int64_t first, std::int64_t last,
                                                     std::int64_t size_px, bool mirrors) {
  if (mirrors) {
    return mirrored_range(first, last, size_px);
  }
  return {std::clamp<std::int64_t>(first, 0, size_px - 1),
          std::clamp<std::int64_t>(last, 0, size_px - 1)};
}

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
  const Size size = image.info.size;
  const Rect padded = padded_rect(context.arguments(), size);
  const bool is_missing = context.arguments().text("edge") == "nodata";
  const Edge::Mode mode = edge_argument(context).mode;
  const bool mirrors = mode == Edge::Mode::mirror;
  // The kernel applies the edge mode itself, since a window's edge mode needs the window to overlap
  // the image.
  const auto window = [=](const Rect& result) {
    const Rect rect = result.moved(padded.x, padded.y);
    const auto [left, right] = repeated_range(rect.x, rect.right() - 1, size.width, mirrors);
    const auto [top, bottom] = repeated_range(rect.y, rect.bottom() - 1, size.height, mirrors);
    return Rect{left, top, right - left + 1, bottom - top + 1};
  };
  const Order order = mirrors && padded.height > size.height ? Order::separable : Order::kept;
  const bool zero_is_missing = is_missing || image.info.nodata == 0.0;
  const Call call{.file = "pad",
                  .function = "pad",
                  .arguments = {image.info.bands, static_cast<int>(mode), int{zero_is_missing},
                                LaunchInt{-padded.x}, LaunchInt{-padded.y}, LaunchInt{size.width},
                                LaunchInt{size.height}},
                  .cost = 4,
                  .only_moves = true,
                  .marks_missing = is_missing,
                  .type = context.type_of(image.node).or_missing(zero_is_missing)};
  const Operand operand{
      .node = image.node, .window = window, .order = order, .format = BufferFormat::stored};
  image.node = context.add(padded.size(), image.info.bands, {operand}, call);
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
