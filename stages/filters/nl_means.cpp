#include <algorithm>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

// MOST_PATCH_ROWS in kernels/filters/nl_means.cl is derived from these two limits.
constexpr int nl_means_most_strip_px = 16;
constexpr int nl_means_most_patch_radius_px = 10;

/// How the image of sums is laid out: see kernels/filters/nl_means.cl.
struct NlMeansLayout {
  explicit NlMeansLayout(const Image& input)
      : bands(input.info.bands),
        alpha_band(weighting_band(input.info)),
        non_finite(may_be_non_finite(input) || alpha_band >= 0),
        entries(non_finite ? 2 * bands : bands + 1) {}

  std::vector<Argument> arguments() const {
    return {bands, alpha_band, static_cast<int>(non_finite), entries};
  }

  int bands;
  int alpha_band;
  bool non_finite;
  int entries;
};

Call nl_means_sums_call(const Arguments& arguments, const NlMeansLayout& layout) {
  constexpr int wanted_strip_entries = 256;
  const auto patch_px = static_cast<int>(arguments.integer("patch_radius"));
  const std::int64_t search_px = arguments.integer("search_radius");
  const int rows = std::clamp(wanted_strip_entries / layout.entries, 1, nl_means_most_strip_px);
  const double compared = (1 + 2.0 * patch_px / rows) * (2 * patch_px + 1) * layout.bands;
  const double offset_cost =
      (layout.non_finite ? 2 : 1) * (4 * compared + 4 * patch_px + 6 * layout.bands) + 18;
  const auto offsets = static_cast<double>((2 * search_px + 1) * (2 * search_px + 1));
  Call call{.file = "nl_means",
            .function = "nl_means_sums",
            .arguments = layout.arguments(),
            .cost = offsets * offset_cost / layout.entries,
            .strip_px = rows * layout.entries};
  call.arguments.insert(call.arguments.end(), {patch_px, LaunchInt{search_px},
                                               sharpness_of(arguments.number("strength"))});
  return call;
}

NodeId add_nl_means_sums(Context& context, const NlMeansLayout& layout) {
  constexpr std::int64_t most_rows = std::int64_t{1} << 30;
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  const std::int64_t entries = layout.entries;
  const Size size{input.info.size.width, input.info.size.height * entries};
  if (size.height > most_rows) {
    fail(ErrorKind::job, "with {} bands it takes at most {} rows; pick fewer bands, or crop",
         layout.bands, most_rows / entries);
  }
  NodeId samples = input.node;
  if (layout.alpha_band >= 0) {
    samples = context.add({{samples}},
                          {"nl_means", "hide_clear_colour", {layout.bands, layout.alpha_band}, 2});
  }
  const std::int64_t halo_px =
      arguments.integer("patch_radius") + arguments.integer("search_radius");
  const auto window = [=](const Rect& sums) {
    const std::int64_t top = sums.y / entries;
    return Rect{sums.x, top, sums.width, divide_up(sums.bottom(), entries) - top}.grown(halo_px,
                                                                                        halo_px);
  };
  return context.add(size, 1, {{samples, window, edge_argument(context)}},
                     nl_means_sums_call(arguments, layout));
}

Image build_nl_means(Context& context) {
  const Image& input = context.input();
  const NlMeansLayout layout(input);
  const Operand sums{add_nl_means_sums(context, layout), [layout](const Rect& rect) {
                       return Rect{rect.x, rect.y * layout.entries, rect.width,
                                   rect.height * layout.entries};
                     }};
  return input.filtered_by(context.add({neighbourhood(input.node, 0, 0, {}), sums},
                                       {"nl_means", "nl_means", layout.arguments(), 12}));
}

}  // namespace

Definition nl_means_stage() {
  return {
      .name = "nl_means",
      .summary = "Denoises: the mean of nearby pixels, weighted by how alike their patches are",
      .parameters = {{.name = "strength",
                      .help = "In the samples' own units, and near the noise's deviation; patches "
                              "whose RMS difference is this have the weight 1 / e",
                      .required = true,
                      .minimum = 0,
                      .above_minimum = true},
                     {.name = "patch_radius",
                      .kind = Kind::integer,
                      .help = "The patches that are compared have the side 2 * patch_radius + 1",
                      .fallback = 3.0,
                      .minimum = 0,
                      .maximum = nl_means_most_patch_radius_px},
                     {.name = "search_radius",
                      .kind = Kind::integer,
                      .help = "The mean is over a square of side 2 * search_radius + 1",
                      .fallback = 10.0,
                      .minimum = 1,
                      .maximum = 50},
                     edge_parameter()},
      .examples = {"{strength: 60, patch_radius: 1, search_radius: 2}"},
      .build = skipping_masked_pixels(build_nl_means, MaskBand::filtered)};
}

}  // namespace millrace::stages
