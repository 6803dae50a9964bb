#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_fill_holes(Context& context) {
  if (!has_zero_as_nodata(context)) {
    return add_repainting(context, objects::fill_holes_function);
  }
  const Image input = context.input();
  context.replace_input(input.selected_by(
      context.add({{input.node}}, {.file = "objects", .function = "missing_as_zero"})));
  const NodeId filled = add_repainting(context, objects::fill_holes_function).node;
  return input.selected_by(context.add(
      {{filled}},
      {.file = "objects", .function = "zero_as_missing", .type = context.type_of(input.node)}));
}

}  // namespace

Definition fill_holes_stage() {
  return {.name = "fill_holes",
          .summary = "Gives each enclosed region of zeros the value of the pixels around it",
          .takes = Takes::one_band,
          .same_as = "SciPy's `ndimage.binary_fill_holes`",
          .examples = {"{}"},
          .takes_volumes = true,
          .build = build_fill_holes};
}

}  // namespace millrace::stages
