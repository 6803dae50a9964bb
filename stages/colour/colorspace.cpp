#include <map>
#include <memory>

#include "graph/pixel_rules.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Space target_space(const std::string& name) {
  const std::map<std::string_view, Space> spaces{{"gray", Space::srgb},
                                                 {"srgb", Space::srgb},
                                                 {"linear", Space::linear},
                                                 {"lab", Space::lab},
                                                 {"hsv", Space::hsv}};
  return spaces.at(name);
}

/// Describes the result, except for its node and its bands.
Image describe_converted(const Image& input, const std::string& to) {
  Image result = input.computed_by(0);
  if (to == "srgb") {
    result.info.type = SampleType::uint8;
    result.info.white = default_white(SampleType::uint8);
  } else if (to != "gray") {
    result = input.float_by(0);
    result.info.white = 1;
  }
  result.space = target_space(to);
  result.white_of_colours.reset();
  result.info.metadata.forget_quantities();
  return result;
}

Image build_colorspace(Context& context, IccConverter& converter) {
  const Image& input = use_srgb_values(context, converter);
  const std::string& to = context.arguments().text("to");
  const Space from = apparent_space(input);
  const int from_bands = bands_of(apparent_colour(input.info));
  const int to_bands = to == "gray" ? 1 : 3;

  Image result = describe_converted(input, to);
  const bool keeps_colours = from == result.space && from_bands == to_bands;
  // Files are not tagged as Lab or HSV, so those bands have no stated colour.
  const Colour colour = to == "srgb" || to == "linear" ? Colour::rgb : Colour::grey;
  const bool keeps_values =
      keeps_colours && result.info.type == input.info.type && result.info.white == input.info.white;
  if (keeps_values) {
    result = input;
  }
  if (!keeps_colours) {
    replace_bands(result.info, from_bands, to_bands, colour);
  } else if (result.info.colour != colour) {
    context.mark_revised();
    result.info.colour = colour;
  }
  if (keeps_values) {
    return result;
  }
  Call call{"colorspace", "convert_space", tone_arguments(input.info),
            from == result.space ? 10.0 : 80.0};
  call.arguments.insert(call.arguments.end(), {from_bands, static_cast<int>(from), to_bands,
                                               static_cast<int>(result.space), result.info.white});
  result.node = context.add(input.info.size, result.info.bands, {{input.node}}, call);
  return result;
}

}  // namespace

Definition colorspace_stage() {
  return {
      .name = "colorspace",
      .summary = "Converts colours, from the space that the image is in",
      .parameters = {{.name = "to",
                      .kind = Kind::choice,
                      .help =
                          "gray is one band; linear and hsv run from 0 to 1, and lab's L to 100",
                      .required = true,
                      .choices = {"gray", "srgb", "linear", "lab", "hsv"}}},
      .result = "the input's for `gray`, uint8 for `srgb`, else float32",
      .same_as = "scikit-image's `color`",
      .examples = {"gray", "lab", "hsv"},
      .build = [converter = std::make_shared<IccConverter>()](Context& context) {
        return build_colorspace(context, *converter);
      }};
}

}  // namespace millrace::stages
