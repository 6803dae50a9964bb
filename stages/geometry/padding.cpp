#include "stages/geometry/padding.hpp"

#include <algorithm>
#include <utility>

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

}  // namespace

NodeId add_padding(Context& context, NodeId node, const Rect& padded, Edge::Mode mode,
                   ZeroBorder zero) {
  const Size size = context.node(node).size;
  const int bands = context.node(node).bands;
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
  const Call call{
      .file = "pad",
      .function = "pad",
      .arguments = {bands, static_cast<int>(mode), int{zero.is_missing}, LaunchInt{-padded.x},
                    LaunchInt{-padded.y}, LaunchInt{size.width}, LaunchInt{size.height}},
      .cost = 4,
      .only_moves = true,
      .marks_missing = zero.marks_missing,
      .type = context.type_of(node).or_missing(zero.is_missing)};
  const Operand operand{
      .node = node, .window = window, .order = order, .format = BufferFormat::stored};
  return context.add(padded.size(), bands, {operand}, call);
}

}  // namespace millrace::stages
