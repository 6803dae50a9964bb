#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/context.hpp"

// Statistics of a whole image. A stage asks for them while it builds its graph, but they exist only
// once a measuring pass has run, so they reach its kernel as a table. Nodata and clear pixels are
// left out.
namespace millrace::stages::statistics {

using Counts = std::span<const std::uint64_t>;

template <typename Result>
struct Finding {
  graph::NodeId measured_by = 0;
  std::shared_ptr<const Result> result;  ///< Empty until that node's pass is complete.
  std::int64_t held_bytes = 0;           ///< What it keeps on the host, if that may be much.
};

/// A window on just the pixel that is being measured.
inline graph::Operand own_pixel(graph::NodeId node) {
  return {node, [](const Rect& rect) { return rect; }};
}

/// Adds a pass that applies the routine `call` to every pixel of `size`. `conclude` gets its
/// Counts.
template <typename Conclude>
auto measure(graph::Context& context, Size size, std::vector<graph::Operand> windows,
             graph::Call call, graph::Counters counters, const Conclude& conclude) {
  using Result = decltype(conclude(Counts()));
  const auto result = std::make_shared<Result>();
  counters.read = [result, conclude](Counts counts) {
    *result = {};  // Frees the previous plane's result first, since it may be large.
    *result = conclude(counts);
  };
  call.routine = {.counters = std::move(counters)};
  return Finding<Result>{context.add(size, 0, std::move(windows), std::move(call)), result};
}

/// A window whose samples are the numbers that `numbers_of` gives for each item of a finding.
template <typename Item, typename NumbersOf>
graph::Operand add_table_of(graph::Context& context, const Finding<std::vector<Item>>& finding,
                            std::int64_t count, NumbersOf numbers_of) {
  const auto fill = [result = finding.result, numbers_of](const Rect&, std::span<double> values) {
    auto next = values.begin();
    for (const Item& item : *result) {
      next = std::ranges::copy(numbers_of(item), next).out;
    }
  };
  return context.add_row(
      count, {.fill = fill, .after = finding.measured_by, .held_bytes = finding.held_bytes});
}

/// Of one band's valid and finite samples.
struct Summary {
  std::uint64_t count = 0;
  double minimum = NAN;
  double maximum = NAN;
  double mean = NAN;
  double deviation = NAN;  ///< The root of the mean square, with no correction for sampling.
};

/// Makes a Summary of groups of samples.
class Summariser {
 public:
  /// `squares` is the sum of the squared distances from the group's mean.
  void add(std::uint64_t count, long double mean, long double squares);
  Summary summary(double minimum, double maximum) const;

 private:
  std::uint64_t count_ = 0;
  long double mean_ = 0;
  long double squares_ = 0;
};

/// One for each band, from one pass.
Finding<std::vector<Summary>> measure_summaries(graph::Context& context,
                                                const graph::Image& measured);

/// One band's samples, in bins that reach from the least to the greatest. Whole values of up to 16
/// bits have a bin each, and others share 256. A band of one value has one bin, and of none, none.
struct Histogram {
  Summary summary;
  double first_centre = 0;
  double bin_width = 1;
  std::vector<std::uint64_t> counts;

  double centre(std::size_t bin) const {
    return first_centre + static_cast<double>(bin) * bin_width;
  }
};

/// One for each band. It takes one pass if values have a bin each, and otherwise two.
Finding<std::vector<Histogram>> measure_histograms(graph::Context& context,
                                                   const graph::Image& measured);

/// For each band, the values that `numpy.percentile` gives, or NaN if it has no sample. They are
/// found a digit at a time, with a pass for each: one for up to 16 bits and two for more, unless
/// the image has very many bands.
Finding<std::vector<std::vector<double>>> measure_percentiles(graph::Context& context,
                                                              const graph::Image& measured,
                                                              const std::vector<double>& percents);

}  // namespace millrace::stages::statistics
