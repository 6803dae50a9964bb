#include "stages/builtin.hpp"
#include "stages/filters/morphology.hpp"

namespace millrace::stages {

graph::Definition erode_stage() {
  using local::Extreme;
  return {.name = "erode",
          .summary = "The least sample in a square or a disk around each pixel",
          .parameters = local::morphology_parameters(),
          .same_as = "SciPy's `ndimage.grey_erosion`",
          .examples = {"8"},
          .build = local::extremes_builder({Extreme::least})};
}

}  // namespace millrace::stages
