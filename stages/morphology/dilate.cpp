#include "stages/builtin.hpp"
#include "stages/morphology/extremes.hpp"

namespace millrace::stages {

graph::Definition dilate_stage() {
  return {.name = "dilate",
          .summary = "The largest sample in a square or a disk around each pixel",
          .parameters = morphology_parameters(),
          .same_as = "SciPy's `ndimage.grey_dilation`",
          .examples = {"{radius: 5, shape: disk, edge: zero}"},
          .build = extremes_builder({Extreme::largest})};
}

}  // namespace millrace::stages
