#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/common.hpp"
#include "stages/morphology/extremes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_top_hat(Context& context) {
  const Image& input = context.input();
  const Image opened = add_extremes(context, {Extreme::least, Extreme::largest});
  Call call{"morphology", "top_hat", {input.info.bands, alpha_band_of(input.info)}, 1};
  // The difference of two signed samples may lie beyond their type.
  if (const NodeType type = context.type_of(input.node);
      type.integer && traits(*type.integer).lowest == 0) {
    call.type = type;
  }
  Image result = input.computed_by(context.add({{input.node}, {opened.node}}, call));
  forget_offsets(result.info);
  return result;
}

}  // namespace

Definition top_hat_stage() {
  return {.name = "top_hat",
          .summary = "The image less its opening: bright details without their background",
          .parameters = morphology_parameters(),
          .same_as = "SciPy's `ndimage.white_tophat`",
          .examples = {"3"},
          .build = skipping_masked_pixels(build_top_hat, MaskBand::unchanged)};
}

}  // namespace millrace::stages
