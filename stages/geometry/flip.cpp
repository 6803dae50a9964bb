#include "stages/builtin.hpp"
#include "stages/geometry/reorient.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_flip(Context& context) {
  const std::string& axis = context.arguments().text("axis");
  return add_turn(context,
                  axis == "horizontal" || axis == "x" ? Turn::left_to_right : Turn::top_to_bottom);
}

}  // namespace

Definition flip_stage() {
  return {
      .name = "flip",
      .summary = "Mirrors the image",
      .parameters = {{.name = "axis",
                      .kind = Kind::choice,
                      .help =
                          "horizontal, or x, swaps left and right; vertical, or y, top and bottom",
                      .fallback = std::string("horizontal"),
                      .choices = {"horizontal", "vertical", "x", "y"}}},
      .same_as = "`numpy.fliplr` and `flipud`",
      .examples = {"vertical", "horizontal"},
      .build = build_flip};
}

}  // namespace millrace::stages
