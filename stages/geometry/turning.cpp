#include "stages/geometry/turning.hpp"

namespace millrace::stages {

stage::Image add_turn(stage::Context& context, Turn turn) {
  stage::Image image = context.input();
  const Orientation way(static_cast<int>(turn));
  const Size size = image.info.size;
  const stage::Operand window{
      .node = image.node,
      .window = [=](const Rect& rect) { return way.to_stored(rect, size); },
      .order = turn == Turn::left_to_right ? stage::Order::kept : stage::Order::separable};
  const stage::Call call{
      .file = "turning",
      .function = "turn_exactly",
      .arguments = {image.info.bands, int{way.transposes}, int{way.mirrors_x}, int{way.mirrors_y},
                    stage::LaunchInt{size.width}, stage::LaunchInt{size.height}},
      .cost = 20,
      .only_moves = true};
  image.info = oriented(image.info, static_cast<int>(turn));
  image.node = context.add(image.info.size, image.info.bands, {window}, call);
  return image;
}

}  // namespace millrace::stages
