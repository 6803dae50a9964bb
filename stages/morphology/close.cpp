#include "stages/builtin.hpp"
#include "stages/morphology/extremes.hpp"

namespace millrace::stages {

graph::Definition close_stage() {
  return {.name = "close",
          .summary = "Dilates, then erodes: fills dark details that the shape does not fit into",
          .parameters = morphology_parameters(),
          .same_as = "SciPy's `ndimage.grey_closing`",
          .examples = {"{radius: 1, shape: disk}"},
          .build = extremes_builder({Extreme::largest, Extreme::least})};
}

}  // namespace millrace::stages
