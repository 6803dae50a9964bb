#include "stages/builtin.hpp"
#include "stages/filters/morphology.hpp"

namespace millrace::stages {

graph::Definition open_stage() {
  using local::Extreme;
  return {
      .name = "open",
      .summary = "Erodes, then dilates: removes bright details that the shape does not fit into",
      .parameters = local::morphology_parameters(),
      .same_as = "SciPy's `ndimage.grey_opening`",
      .examples = {"2"},
      .build = local::extremes_builder({Extreme::least, Extreme::largest})};
}

}  // namespace millrace::stages
