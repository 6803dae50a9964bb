#include "stages/geometry/reorient.hpp"

namespace millrace::stages {

graph::Image add_turn(graph::Context& context, Turn turn) {
  graph::Image image = context.input();
  const Orientation way(static_cast<int>(turn));
  const Size size = image.info.size;
  const graph::Operand window{
      .node = image.node,
      .window = [=](const Rect& rect) { return way.to_stored(rect, size); },
      .order = turn == Turn::left_to_right ? graph::Order::kept : graph::Order::separable,
      .format = graph::BufferFormat::stored};
  const graph::Call call{
      .file = "turning",
      .function = "turn_exactly",
      .arguments = {image.info.bands, int{way.transposes}, int{way.mirrors_x}, int{way.mirrors_y},
                    graph::LaunchInt{size.width}, graph::LaunchInt{size.height}},
      .cost = 20,
      .only_moves = true};
  image.info = oriented(image.info, static_cast<int>(turn));
  image.node = context.add(image.info.size, image.info.bands, {window}, call);
  return image;
}

}  // namespace millrace::stages
