#include "stage/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

double median_cost(int radius_px, int bits) {
  constexpr int halving_cost = 90;
  const int side = 2 * radius_px + 1;
  return radius_px == 1 ? 40 : side * side * (bits > 0 ? 3 * bits : halving_cost);
}

Image build_median(Context& context) {
  const Image& input = context.input();
  const int radius_px = static_cast<int>(context.arguments().integer("radius"));
  if (radius_px == 0) {
    return input;
  }
  const SampleTraits& sample = traits(input.info.type);
  const bool stays_whole = input.whole_numbers && !input.may_be_missing;
  const int bits = stays_whole && sample.bytes <= 2 ? static_cast<int>(8 * sample.bytes) : 0;
  const Call call{"median",
                  "median",
                  {input.info.bands, radius_px, static_cast<int>(input.may_be_missing), bits,
                   bits > 0 ? sample.lowest : 0.0},
                  median_cost(radius_px, bits)};
  Image result = input.computed_by(
      context.add({neighbourhood(input.node, radius_px, radius_px, edge_argument(context))}, call));
  result.whole_numbers = stays_whole;
  return result;
}

}  // namespace

Definition median_stage() {
  return {.name = "median",
          .summary = "The median of a square around each pixel, band by band",
          .parameters = {{.name = "radius",
                          .kind = Kind::integer,
                          .help = "The square's side is 2 * radius + 1",
                          .required = true,
                          .minimum = 0,
                          .maximum = 50},
                         edge_parameter()},
          .build = build_median};
}

}  // namespace millrace::stages
