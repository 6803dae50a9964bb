#include <algorithm>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/same_grid.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The names of the modes, in the order of kernels/colour/blend.cl.
std::vector<std::string> blend_modes() {
  return {"over", "multiply", "screen", "overlay"};
}

void check_blend_bands(const ImageInfo& below, const std::string& name, const ImageInfo& above) {
  if ((below.colour == Colour::cmyk) != (above.colour == Colour::cmyk)) {
    fail(ErrorKind::job,
         R"(only one of the image and "{}" is CMYK; convert it with an `icc` stage first)", name);
  }
  const int below_bands = plain_bands(below);
  const int above_bands = plain_bands(above);
  if (below_bands != above_bands && below_bands != 1 && above_bands != 1) {
    fail(ErrorKind::job,
         R"(the image has {} bands that are not alpha, but "{}" has {}; )"
         "pick as many, or one, with `bands`",
         below_bands, name, above_bands);
  }
}

/// Describes the result, except for its node and its nodata.
Image describe_blended(const Image& below, const Image& above) {
  Image result = below;
  std::vector<BandSource> sources = with_alpha_last(below);
  if (plain_bands(above.info) > plain_bands(below.info)) {
    sources = with_alpha_last(above);
    sources.resize(plain_bands(above.info));
    if (below.info.alpha) {
      sources.push_back({&below, below.info.alpha->band});
    }
    result.space = above.space;
  }
  take_bands(result, sources);
  result.info.metadata.forget_quantities();
  return result.computed_by(0);
}

Image build_blend(Context& context) {
  const Arguments& arguments = context.arguments();
  const std::string& name = arguments.text("with");
  const Image& below = context.input();
  const Image above = paired_by_name(context, context.image(name), below.info);
  SameGrid grid;
  grid.add("the image", below.info);
  grid.add(name, above.info);
  check_blend_bands(below.info, name, above.info);
  if (plain_bands(above.info) > 1 && apparent_space(below) != apparent_space(above)) {
    fail(ErrorKind::job,
         R"(the image and "{}" are in different colour spaces; convert one with `colorspace`)",
         name);
  }
  if (has_alpha_mask(below.info) || has_alpha_mask(above.info)) {
    context.mark_revised();
  }

  Image result = describe_blended(below, above);
  grid.complete(result.info.metadata);
  // Missing pixels become clear. Adopting the upper image's nodata value instead would, if that is
  // 0, make every clear pixel slightly opaque.
  const bool clears_missing = below.info.alpha && !below.may_be_missing && above.may_be_missing;
  if (above.may_be_missing && !clears_missing) {
    result.may_be_missing = true;
    result.info.masked = below.info.masked || above.info.masked;
    result.info.nodata = below.info.nodata ? below.info.nodata : above.info.nodata;
  }

  const std::vector<std::string> modes = blend_modes();
  const auto mode = std::ranges::find(modes, arguments.text("mode")) - modes.begin();
  Call call{"blend", "blend_layers", tone_arguments(below.info), 25};
  const std::vector<Argument> above_arguments = tone_arguments(above.info);
  call.arguments.insert(call.arguments.end(), above_arguments.begin(), above_arguments.end());
  call.arguments.insert(
      call.arguments.end(),
      {plain_bands(result.info), below.info.colour == Colour::cmyk ? 4 : 0, static_cast<int>(mode),
       arguments.number("opacity"), static_cast<int>(clears_missing),
       int{has_alpha_mask(below.info)}, int{has_alpha_mask(above.info)}});
  result.node = context.add(below.info.size, result.info.bands, {{below.node}, {above.node}}, call);
  return result;
}

}  // namespace

Definition blend_stage() {
  return {.name = "blend",
          .summary = "Lays another image on this one",
          .parameters = {{.name = "with",
                          .kind = Kind::image,
                          .help = "The image on top, on the same grid; one band serves every band",
                          .required = true},
                         {.name = "mode",
                          .kind = Kind::choice,
                          .help = "How the colours mix: over covers, multiply darkens, screen "
                                  "lightens, and overlay adds contrast",
                          .fallback = std::string("over"),
                          .choices = blend_modes()},
                         {.name = "opacity",
                          .help = "Multiplies the alpha of the image on top",
                          .fallback = 1.0,
                          .minimum = 0,
                          .maximum = 1}},
          .same_as = "W3C's Compositing and Blending, with source-over",
          .examples = {"{with: grey, mode: overlay, opacity: 0.6}"},
          .build = build_blend};
}

}  // namespace millrace::stages
