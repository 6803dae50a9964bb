#pragma once

#include <vector>

namespace millrace::tune {

/// Seconds for the whole job, scaled up from one run of its sample.
struct Timing {
  double run_s = 0;     ///< Without opening the device or compiling.
  double kernel_s = 0;  ///< Of the stages' kernels alone.
};

using Timings = std::vector<Timing>;
using Measure = double Timing::*;

double least(const Timings& timings, Measure measure);
double median(const Timings& timings, Measure measure);

/// The seconds by which two series of one shape might differ: the wider of their spreads, where a
/// series of five or more leaves out its slowest run, and at least 3% of the first's median.
double noise_s(const Timings& one, const Timings& other, Measure measure);

/// Whether the challenger's median is lower by more than the noise.
bool beats(const Timings& challenger, const Timings& holder, Measure measure);

}  // namespace millrace::tune
