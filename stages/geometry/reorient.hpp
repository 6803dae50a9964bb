#pragma once

#include "core/image_info.hpp"
#include "graph/context.hpp"

namespace millrace::stages {

/// The flips and quarter turns, with the codes that EXIF gives to the orientations that they undo.
enum class Turn {
  left_to_right = 2,
  half = 3,
  top_to_bottom = 4,
  clockwise = 6,
  anticlockwise = 8
};

/// Flips or rotates the stage's input. No sample changes its value.
graph::Image add_turn(graph::Context& context, Turn turn);

}  // namespace millrace::stages
