#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

std::vector<double> named_background(const Image& image, const std::string& name) {
  require_rgb_space(image);
  const ImageInfo& info = image.info;
  const bool is_ink = info.colour == Colour::cmyk;
  std::vector<double> values(plain_bands(info), name == "white" && !is_ink ? info.white : 0);
  if (is_ink && name == "black") {
    values.at(3) = info.white;
  }
  return values;
}

/// Returns the background's value for each band of the result.
std::vector<double> background_values(const Arguments& arguments, const Image& image) {
  if (arguments.is_choice("color")) {
    return named_background(image, arguments.text("color"));
  }
  std::vector<double> values = arguments.numbers("color");
  const int bands = plain_bands(image.info);
  const SampleTraits& sample = traits(image.info.type);
  for (const double value : values) {
    if (value < sample.lowest || value > sample.highest) {
      fail(ErrorKind::job, "color has {}, which no {} sample can be", value, sample.name);
    }
  }
  if (values.size() == 1) {
    const double value = values.front();
    values.assign(bands, value);
  }
  if (std::ssize(values) != bands && (bands != 1 || values.size() != 3)) {
    fail(ErrorKind::job,
         "color has {} values, but the image has {} bands that are not alpha; give as many, or one",
         values.size(), bands);
  }
  return values;
}

Image build_background(Context& context) {
  const Arguments& arguments = context.arguments();
  const bool is_colour = arguments.is_choice("color") || arguments.numbers("color").size() == 3;
  const Image input = is_colour && !context.input().info.metadata.palette.empty()
                          ? add_palette_colours(context, context.input())
                          : context.input();
  const std::vector<double> values = background_values(arguments, input);
  const int colours = static_cast<int>(values.size());
  const bool is_mask = has_alpha_mask(input.info);

  const bool mixes = (input.info.alpha && !is_mask) || colours != plain_bands(input.info);
  Image result = mixes ? input.computed_by(0) : input.selected_by(0);
  if (input.info.alpha) {
    std::vector<BandMetadata>& bands = result.info.metadata.bands;
    if (!bands.empty()) {
      bands.erase(bands.begin() + input.info.alpha->band);
    }
    result.info.alpha.reset();
    --result.info.bands;
  }
  if (colours != result.info.bands) {
    replace_bands(result.info, 1, colours, Colour::rgb);
  }
  result.info.nodata.reset();
  result.info.masked = false;
  result.may_be_missing = false;

  Call call{"background", "lay_on_background", tone_arguments(input.info), 8};
  call.arguments.insert(call.arguments.end(), {int{is_mask}, colours, LaunchReals{values}});
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (!mixes && context.holds_integers(input) && std::ranges::all_of(values, is_whole)) {
    call.type = NodeType{input.info.type, false};
  }
  result.node = context.add(input.info.size, colours, {{input.node}}, call);
  return result;
}

}  // namespace

Definition background_stage() {
  return {.name = "background",
          .summary = "Lays the image on a colour, which replaces its alpha and its nodata",
          .parameters = {{.name = "color",
                          .kind = Kind::numbers,
                          .help = "In stored values: one for all bands, or one for each but alpha. "
                                  "Three make grey into RGB",
                          .fallback = std::string("white"),
                          .choices = {"white", "black"}}},
          .same_as = "libvips' `flatten`",
          .examples = {"white", "[255, 128, 0]"},
          .build = build_background};
}

}  // namespace millrace::stages
