#include <algorithm>
#include <array>

#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Returns Otsu's threshold: the centre of the first bin after which a cut maximises the variance
/// between the two classes.
double otsu_level(const statistics::Histogram& histogram) {
  const std::vector<std::uint64_t>& counts = histogram.counts;
  long double whole_sum = 0;
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    whole_sum += static_cast<long double>(counts[bin]) * bin;
  }
  std::size_t best_bin = 0;
  long double best_variance = 0;
  long double below = 0;
  long double sum_below = 0;
  for (std::size_t bin = 0; bin + 1 < counts.size(); ++bin) {
    below += counts[bin];
    sum_below += static_cast<long double>(counts[bin]) * bin;
    const long double above = histogram.summary.count - below;
    const long double gap = sum_below / below - (whole_sum - sum_below) / above;
    if (const long double variance = below * above * gap * gap; variance > best_variance) {
      best_variance = variance;
      best_bin = bin;
    }
  }
  return histogram.centre(best_bin);
}

Operand add_threshold_levels(Context& context) {
  const Image& input = context.input();
  if (!context.arguments().is_choice("value")) {
    return context.add_numbers(std::vector(input.info.bands, context.arguments().number("value")));
  }
  const auto histograms = statistics::measure_histograms(
      context, input, statistics::over_argument(context.arguments()));
  report_each(context, histograms, "threshold", otsu_level);
  return add_table_of(
      context, histograms, input.info.bands,
      [](const statistics::Histogram& histogram) { return std::array{otsu_level(histogram)}; });
}

Image build_threshold(Context& context) {
  // Otsu's method is exact on stored integers, and a positive scale would not change its verdicts.
  const bool uses_stored =
      context.arguments().is_choice("value") &&
      std::ranges::all_of(context.input().info.metadata.bands,
                          [](const BandMetadata& band) { return band.scale > 0; });
  const Image& input = uses_stored ? context.input() : use_physical_values(context);
  const Operand levels = add_threshold_levels(context);
  return add_binarised(context, input, levels,
                       {"threshold", "threshold", tone_arguments(input.info), 3});
}

}  // namespace

Definition threshold_stage() {
  return {.name = "threshold",
          .summary = "255 where a sample is above a value, else 0",
          .parameters = {{.name = "value",
                          .help = "otsu finds each band's from the whole image",
                          .required = true,
                          .choices = {"otsu"}},
                         statistics::over_parameter()},
          .result = "uint8",
          .same_as = "`v > value`, and scikit-image's `threshold_otsu`",
          .examples = {"otsu", "127.5"},
          .build = build_threshold};
}

}  // namespace millrace::stages
