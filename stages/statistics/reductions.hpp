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

// Reductions: statistics of a whole image, leaving out nodata and clear pixels. A stage asks for
// one while it builds its graph. A pass then counts on the device, a host step turns the counts
// into the result, and that reaches the stage's kernel as a table.
namespace millrace::stages::statistics {

using Counts = std::span<const std::uint64_t>;

template <typename Result>
struct Reduction {
  graph::NodeId measured_by = 0;
  std::shared_ptr<const Result> result;  ///< Empty until the pass of `measured_by` is complete.
  std::int64_t held_bytes = 0;  ///< The host memory of the result, where that can be large.
};

/// Returns a typed window on only the pixel that is being measured.
inline graph::Operand own_pixel(graph::NodeId node) {
  return {.node = node,
          .window = [](const Rect& rect) { return rect; },
          .format = graph::BufferFormat::stored};
}

/// Adds a reduction that applies the routine `call` to every pixel of `size`. Its host step is
/// `conclude`, which turns the Counts into the result. `conclude` must keep no state, since it is
/// called again for each plane.
template <typename Conclude>
auto measure(graph::Context& context, Size size, std::vector<graph::Operand> windows,
             graph::Call call, graph::Counters counters, const Conclude& conclude) {
  using Result = decltype(conclude(Counts()));
  const auto result = std::make_shared<Result>();
  counters.read = [result, conclude](Counts counts) { *result = conclude(counts); };
  counters.forget = [result] { *result = Result(); };
  call.routine = {.counters = std::move(counters)};
  return Reduction<Result>{context.add(size, 0, std::move(windows), std::move(call)), result};
}

/// Adds a table of the numbers that `numbers_of` gives for each item of a reduction's result, and
/// returns a window on it.
template <typename Item, typename NumbersOf>
graph::Operand add_table_of(graph::Context& context, const Reduction<std::vector<Item>>& reduction,
                            std::int64_t count, NumbersOf numbers_of) {
  const auto fill = [result = reduction.result, numbers_of](const Rect&, std::span<double> values) {
    auto next = values.begin();
    for (const Item& item : *result) {
      next = std::ranges::copy(numbers_of(item), next).out;
    }
  };
  return context.add_row(
      count, {.fill = fill, .after = reduction.measured_by, .held_bytes = reduction.held_bytes});
}

/// Makes the report give the number that `number_of` finds in each item of a reduction's result.
template <typename Item, typename NumberOf>
void report_each(graph::Context& context, const Reduction<std::vector<Item>>& reduction,
                 std::string name, NumberOf number_of) {
  context.report(reduction.measured_by, {std::move(name), [result = reduction.result, number_of] {
                                           std::vector<double> numbers(result->size());
                                           std::ranges::transform(*result, numbers.begin(),
                                                                  number_of);
                                           return numbers;
                                         }});
}

/// Declares and reads the argument `over`.
graph::Parameter over_parameter();
PlaneSpan over_argument(const graph::Arguments& arguments);

/// The statistics of one band's valid and finite samples.
struct Summary {
  std::uint64_t count = 0;
  double minimum = NAN;
  double maximum = NAN;
  double mean = NAN;
  double deviation = NAN;  ///< The population standard deviation.
};

/// Combines the counts, means and spreads of groups of samples into one Summary.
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

/// Measures a Summary for each band, in one pass.
Reduction<std::vector<Summary>> measure_summaries(graph::Context& context,
                                                  const graph::Image& measured,
                                                  PlaneSpan over = {});

/// One band's histogram, from its least to its greatest sample. Integers of up to 16 bits have a
/// bin for each value, and other samples share 256 bins. A constant band has one bin, and a band
/// with no valid sample has none.
struct Histogram {
  Summary summary;
  double first_centre = 0;
  double bin_width = 1;
  std::vector<std::uint64_t> counts;

  double centre(std::size_t bin) const {
    return first_centre + static_cast<double>(bin) * bin_width;
  }
};

/// Measures a Histogram for each band: in one pass if each value has a bin, and otherwise in two.
Reduction<std::vector<Histogram>> measure_histograms(graph::Context& context,
                                                     const graph::Image& measured, PlaneSpan over);

/// Measures the values that `numpy.percentile` gives for each band, or NaN if it has no valid
/// sample. A radix selection takes one pass for each digit: one for up to 16 bits and two for more,
/// unless the image has very many bands.
Reduction<std::vector<std::vector<double>>> measure_percentiles(graph::Context& context,
                                                                const graph::Image& measured,
                                                                const std::vector<double>& percents,
                                                                PlaneSpan over);

}  // namespace millrace::stages::statistics
