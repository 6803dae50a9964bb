#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {

graph::Definition fill_holes_stage() {
  return {.name = "fill_holes",
          .summary = "Gives each enclosed region of zeros the value of the pixels around it",
          .takes = graph::Takes::one_band,
          .same_as = "SciPy's `ndimage.binary_fill_holes`",
          .examples = {"{}"},
          .takes_volumes = true,
          .build = [](graph::Context& context) {
            return add_repainting(context, objects::fill_holes_function);
          }};
}

}  // namespace millrace::stages
