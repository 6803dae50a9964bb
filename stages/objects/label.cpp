#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_label(Context& context) {
  return add_labelling(context, add_mask_codes(context, objects::MaskCode::background),
                       objects::label_function(connectivity_argument(context),
                                               context.arguments().integer("min_area")));
}

}  // namespace

Definition label_stage() {
  Parameter min_area = area_parameter("min_area", "Objects with fewer pixels become background");
  min_area.minimum = 0;
  min_area.fallback = 1.0;
  return {.name = "label",
          .summary =
              "Numbers the connected objects of a mask from 1, in the order of their first pixels",
          .parameters = {connectivity_parameter(), min_area},
          .takes = Takes::one_band,
          .result = "uint32",
          .same_as = "SciPy's `ndimage.label`",
          .examples = {"{connectivity: 2, min_area: 20}"},
          .takes_volumes = true,
          .build = build_label};
}

}  // namespace millrace::stages
