#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stages/statistics/summary.hpp"

namespace millrace::stages::statistics {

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

}  // namespace millrace::stages::statistics
