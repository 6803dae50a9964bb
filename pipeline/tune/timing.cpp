#include "tune/timing.hpp"

#include <algorithm>

namespace millrace::tune {
namespace {

std::vector<double> sorted(const Timings& timings, Measure measure) {
  std::vector<double> seconds(timings.size());
  std::ranges::transform(timings, seconds.begin(), measure);
  std::ranges::sort(seconds);
  return seconds;
}

double spread_s(const Timings& timings, Measure measure) {
  const std::vector<double> seconds = sorted(timings, measure);
  return seconds.at(seconds.size() - (seconds.size() >= 5 ? 2 : 1)) - seconds.front();
}

}  // namespace

double least(const Timings& timings, Measure measure) {
  return sorted(timings, measure).at(0);
}

double median(const Timings& timings, Measure measure) {
  const std::vector<double> seconds = sorted(timings, measure);
  return (seconds.at((seconds.size() - 1) / 2) + seconds.at(seconds.size() / 2)) / 2;
}

double noise_s(const Timings& one, const Timings& other, Measure measure) {
  return std::max({spread_s(one, measure), spread_s(other, measure), 0.03 * median(one, measure)});
}

bool beats(const Timings& challenger, const Timings& holder, Measure measure) {
  return median(holder, measure) - median(challenger, measure) >
         noise_s(holder, challenger, measure);
}

}  // namespace millrace::tune
