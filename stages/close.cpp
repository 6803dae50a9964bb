#include "stages/builtin.hpp"
#include "stages/filters/morphology.hpp"

namespace millrace::stages {

graph::Definition close_stage() {
  using local::Extreme;
  return {.name = "close",
          .summary = "Dilates, then erodes: fills dark details that the shape does not fit into",
          .parameters = local::morphology_parameters(),
          .same_as = "SciPy's `ndimage.grey_closing`",
          .examples = {"{radius: 1, shape: disk}"},
          .build = local::extremes_builder({Extreme::largest, Extreme::least})};
}

}  // namespace millrace::stages
