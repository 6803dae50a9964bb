#include "stages/statistics/histogram.hpp"

#include <algorithm>
#include <array>

#include "graph/clear_pixels.hpp"
#include "stages/statistics/keys.hpp"

namespace millrace::stages::statistics {
namespace {

constexpr int shared_bins = 256;
constexpr double counting_cost = 50;

Histogram histogram_of_keys(const Keys& keys, Counts counts) {
  const auto is_used = [](std::uint64_t count) { return count > 0; };
  const auto first = std::ranges::find_if(counts, is_used);
  if (first == counts.end()) {
    return {};
  }
  Histogram histogram{
      .first_centre = keys.value_of(static_cast<std::uint32_t>(first - counts.begin())),
      .counts = {first, std::ranges::find_if(counts.rbegin(), counts.rend(), is_used).base()}};
  Summariser summariser;
  for (std::size_t bin = 0; bin < histogram.counts.size(); ++bin) {
    summariser.add(histogram.counts[bin], histogram.centre(bin), 0);
  }
  histogram.summary =
      summariser.summary(histogram.centre(0), histogram.centre(histogram.counts.size() - 1));
  return histogram;
}

Histogram histogram_of_bins(const Summary& summary, Counts counts) {
  if (summary.count == 0) {
    return {};
  }
  if (summary.minimum == summary.maximum) {
    return {.summary = summary, .first_centre = summary.minimum, .counts = {summary.count}};
  }
  const double width = (summary.maximum - summary.minimum) / shared_bins;
  return {summary, summary.minimum + width / 2, width, {counts.begin(), counts.end()}};
}

/// A function of all the bands' counts, from one of a band and its own.
template <typename OfBand>
auto band_by_band(int bands, const OfBand& of_band) {
  return [=](Counts counts) {
    const std::size_t bins = counts.size() / bands;
    std::vector<Histogram> histograms(bands);
    for (int band = 0; band < bands; ++band) {
      histograms[band] = of_band(band, counts.subspan(band * bins, bins));
    }
    return histograms;
  };
}

}  // namespace

Finding<std::vector<Histogram>> measure_histograms(graph::Context& context,
                                                   const graph::Image& measured) {
  const graph::Image image = graph::clear_to_nodata(context, measured);
  const Keys keys(image);
  const int bands = image.info.bands;
  if (keys.are_short()) {
    const graph::Counters counters{.sums = std::int64_t{bands} << keys.bits()};
    auto finding = measure(
        context, image.info.size, {own_pixel(image.node)},
        {"statistics", "count_first_digits", keys.arguments({keys.bits()}), counting_cost * bands},
        counters, band_by_band(bands, [keys](int, Counts counts) {
          return histogram_of_keys(keys, counts);
        }));
    finding.held_bytes = counters.bytes();
    return finding;
  }
  const auto summaries = measure_summaries(context, image);
  const graph::Operand ranges =
      add_table_of(context, summaries, 2 * std::int64_t{bands}, [](const Summary& summary) {
        return std::array{summary.minimum / 2, summary.maximum / 2 - summary.minimum / 2};
      });
  return measure(context, image.info.size, {own_pixel(image.node), ranges},
                 {"statistics", "count_in_bins", {bands, shared_bins}, counting_cost * bands},
                 {.sums = std::int64_t{bands} * shared_bins},
                 band_by_band(bands, [summaries](int band, Counts counts) {
                   return histogram_of_bins(summaries.result->at(band), counts);
                 }));
}

}  // namespace millrace::stages::statistics
