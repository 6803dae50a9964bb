#include "stages/builtin.hpp"
#include "stages/morphology/extremes.hpp"

namespace millrace::stages {

graph::Definition erode_stage() {
  return {.name = "erode",
          .summary = "The least sample in a square or a disk around each pixel",
          .parameters = morphology_parameters(),
          .same_as = "SciPy's `ndimage.grey_erosion`",
          .examples = {"8", "{radius: 2, radius_z: 1, shape: disk}"},
          .build = extremes_builder({Extreme::least})};
}

}  // namespace millrace::stages
