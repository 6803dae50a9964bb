#include "stages/builtin.hpp"
#include "stages/morphology/extremes.hpp"

namespace millrace::stages {

graph::Definition open_stage() {
  return {
      .name = "open",
      .summary = "Erodes, then dilates: removes bright details that the shape does not fit into",
      .parameters = morphology_parameters(),
      .same_as = "SciPy's `ndimage.grey_opening`",
      .examples = {"2"},
      .build = extremes_builder({Extreme::least, Extreme::largest})};
}

}  // namespace millrace::stages
