#pragma once

#include <vector>

#include "stages/statistics/finding.hpp"

namespace millrace::stages::statistics {

/// For each band, the values that `numpy.percentile` gives, or NaN if it has no sample. They are
/// found a digit at a time, with a pass for each: one for up to 16 bits and two for more, unless
/// the image has very many bands.
Finding<std::vector<std::vector<double>>> measure_percentiles(graph::Context& context,
                                                              const graph::Image& measured,
                                                              const std::vector<double>& percents);

}  // namespace millrace::stages::statistics
