#include <algorithm>
#include <utility>

#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/box_sums.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Half the range of the samples, which for a float file scikit-image takes to be -1 to 1.
double sauvola_range(const ImageInfo& info) {
  const SampleTraits& sample = traits(info.type);
  if (sample.is_float) {
    return info.white == 1 ? 1 : info.white / 2;
  }
  return sample.lowest < 0 ? info.white + 0.5 : info.white / 2;
}

/// Adds scikit-image's reflected margin to the input, since a window has no such edge mode.
NodeId add_sauvola_margin(Context& context, int margin_px) {
  const Image& input = context.input();
  const Size size = input.info.size;
  const auto window = [=](const Rect& result) {
    const Rect rect = result.moved(-margin_px, -margin_px);
    const std::int64_t left = std::min(rect.x, size.width - margin_px - 1);
    const std::int64_t top = std::min(rect.y, size.height - margin_px - 1);
    const std::int64_t right = std::max<std::int64_t>(rect.right(), margin_px + 1);
    const std::int64_t bottom = std::max<std::int64_t>(rect.bottom(), margin_px + 1);
    return Rect{left, top, right - left, bottom - top};
  };
  return context.add(
      Rect::of(size).grown(margin_px, margin_px).size(), input.info.bands, {{input.node, window}},
      {"sauvola",
       "with_reflected_margin",
       {input.info.bands, LaunchInt{margin_px}, LaunchInt{size.width}, LaunchInt{size.height}},
       4,
       {},
       true});
}

NodeId add_sauvola_moments(Context& context, int radius_px) {
  const Image& input = context.input();
  if (context.arguments().text("edge") != "reflect") {
    return add_box_moments(context, input.node, input.may_be_missing, radius_px,
                           edge_argument(context));
  }
  const NodeId moments = add_box_moments(context, add_sauvola_margin(context, radius_px),
                                         input.may_be_missing, radius_px, {});
  return context.add_crop(moments, Rect::of(input.info.size).moved(radius_px, radius_px));
}

Image build_sauvola(Context& context) {
  const Image& input = context.input();
  const int radius_px = radius_argument(context);
  const NodeId moments = add_sauvola_moments(context, radius_px);
  Call call{"sauvola", "sauvola", moments_arguments(input, radius_px), 24};
  call.arguments.insert(call.arguments.end(), {context.arguments().number("k"),
                                               sauvola_range(input.info), input.info.white});

  return add_binarised(context, input, {moments}, std::move(call));
}

}  // namespace

Definition sauvola_stage() {
  Parameter radius = radius_parameter(
      max_box_radius_px, "The mean and deviation are of a square of side 2 * radius + 1");
  radius.required = false;
  radius.fallback = 7.0;
  radius.minimum = 1;
  Parameter edge = edge_parameter();
  edge.choices.emplace_back("reflect");
  edge.help += "; reflect is scikit-image's, a mirror in which the edge pixel does not repeat";
  return {.name = "sauvola",
          .summary = "255 where a sample is above a threshold made from its surroundings, else 0",
          .parameters = {radius,
                         {.name = "k",
                          .help = "How far below the mean the threshold lies in a flat area, as a "
                                  "share of the mean",
                          .fallback = 0.2,
                          .minimum = -10,
                          .maximum = 10},
                         edge},
          .result = "uint8",
          .same_as = "scikit-image's `v > threshold_sauvola(v)`, with `edge: reflect`",
          .examples = {"{radius: 11, k: 0.3}", "{radius: 2, edge: reflect}"},
          .build = skipping_masked_pixels(build_sauvola, MaskBand::unchanged)};
}

}  // namespace millrace::stages
