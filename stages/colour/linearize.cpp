#include <memory>
#include "graph/pixel_rules.hpp"

#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_linearize(Context& context, IccConverter& converter) {
  const Image& input = use_srgb_values(context, converter);
  require_rgb_space(input);
  const Call call = tone_call("linearize", "linearize", input.info, 45);
  Image result = input.float_by(context.add({{input.node}}, call));
  result.info.white = 1;
  result.info.icc_profile = {};
  result.space = Space::linear;
  return result;
}

}  // namespace

Definition linearize_stage() {
  return {.name = "linearize",
          .summary = "sRGB to linear light from 0 to 1, as float32",
          .result = "float32",
          .same_as = "IEC 61966-2-1",
          .examples = {"{}"},
          .build = [converter = std::make_shared<IccConverter>()](Context& context) {
            return build_linearize(context, *converter);
          }};
}

}  // namespace millrace::stages
