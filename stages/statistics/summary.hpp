#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "stages/statistics/finding.hpp"

namespace millrace::stages::statistics {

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

}  // namespace millrace::stages::statistics
