#include <fmt/format.h>

#include "graph/clear_pixels.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/median/network.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

bool has_short_samples(const Image& image) {
  return image.whole_numbers && traits(image.info.type).bytes <= 2;
}

/// The kernels' `int takes_lower`. The mean of the middle two labels would be a new label.
int takes_lower_middle(const Image& image) {
  return static_cast<int>(image.info.kind == ImageKind::labels);
}

/// A larger network would take PoCL too much time and memory to compile.
int largest_network_radius_px(const Image& image) {
  return has_short_samples(image) ? 6 : 5;
}

Call median_of_each_square(const Image& input, int radius_px) {
  constexpr double halving_cost = 90;
  const int side_px = 2 * radius_px + 1;
  return {"median",
          "median",
          {input.info.bands, radius_px, static_cast<int>(input.may_be_missing),
           takes_lower_middle(input)},
          radius_px == 1 ? 40 : side_px * side_px * halving_cost};
}

Call median_by_network(const Image& input, int radius_px) {
  constexpr int strip_px = 4;
  const char* key = has_short_samples(input) ? "short_key" : "real_key";
  const int key_zero = input.info.type == SampleType::uint16 ? 1 << 15 : 0;
  const MedianNetwork network = median_network(2 * radius_px + 1, strip_px, key);
  Call call{.file = "small_median",
            .function = fmt::format("median_{}_of_{}s", radius_px, key),
            .arguments = {radius_px, static_cast<int>(input.may_be_missing),
                          takes_lower_middle(input), key_zero},
            .cost = static_cast<double>(network.steps) / strip_px,
            .strip_px = strip_px};
  call.source = fmt::format(
      "INLINE void {}(Strip strip, Window in, int radius, int may_be_missing, int takes_lower,\n"
      "    int key_zero, vreal* out) {{\n"
      "  const Patch patch = patch_of(strip, in, radius, key_zero);\n"
      "  if (may_be_missing && has_nodata(patch)) {{\n"
      "    medians_of_valid(patch, takes_lower, out);\n"
      "    return;\n"
      "  }}\n"
      "{}}}\n",
      call.function, network.statements);
  return call;
}

Call median_by_histogram(const Image& input, int radius_px) {
  const SampleTraits& sample = traits(input.info.type);
  const int side_px = 2 * radius_px + 1;
  return {
      .file = "large_median",
      .function = "median_by_histogram",
      .arguments = {radius_px, static_cast<int>(input.may_be_missing), takes_lower_middle(input),
                    static_cast<int>(8 * sample.bytes), static_cast<int>(sample.lowest)},
      .cost = 100.0 * side_px * static_cast<double>(sample.bytes),
      .strip_px = side_px < 64 ? 64 : 128};
}

Call median_call(const Image& input, int radius_px) {
  if (radius_px > 1 && radius_px <= largest_network_radius_px(input)) {
    return median_by_network(input, radius_px);
  }
  return radius_px > 1 && has_short_samples(input) ? median_by_histogram(input, radius_px)
                                                   : median_of_each_square(input, radius_px);
}

Image build_median(Context& context) {
  const Image& input = context.input();
  const int radius_px = static_cast<int>(context.arguments().integer("radius"));
  if (radius_px == 0) {
    return input;
  }
  const Operand square = neighbourhood(input.node, radius_px, radius_px, edge_argument(context));
  const NodeId medians = context.add({square}, median_call(input, radius_px));
  if (input.info.kind == ImageKind::labels) {
    context.mark_revised();
    return input.selected_by(medians);
  }
  Image result = input.filtered_by(medians);
  result.whole_numbers = input.whole_numbers && !input.may_be_missing;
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
          .same_as = "SciPy's `ndimage.median_filter`",
          .examples = {"2", "1", "8"},
          .build = skipping_masked_pixels(build_median, MaskBand::filtered)};
}

}  // namespace millrace::stages
