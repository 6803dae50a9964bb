#include "profile/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace millrace::profile {
namespace {

constexpr int chart_levels = 60;
constexpr int lowest_visible_level = 3;

int column_at(double position, int columns) {
  return static_cast<int>(std::clamp(position, 0.0, columns - 1.0));
}

int level_of(double value, double full) {
  if (value <= 0 || full <= 0) {
    return 0;
  }
  const auto level = static_cast<int>(std::lround(std::min(value / full, 1.0) * chart_levels));
  return std::max(level, lowest_visible_level);
}

}  // namespace

std::vector<double> mean_load(std::span<const Interval> intervals, double wall_s, int columns) {
  std::vector<double> load(columns);
  const double columns_per_s = wall_s > 0 ? columns / wall_s : 0;
  for (const Interval& interval : intervals) {
    const double start = interval.start_s * columns_per_s;
    const double end = interval.end_s * columns_per_s;
    for (int column = column_at(start, columns); column <= column_at(end, columns); ++column) {
      load[column] += std::max(std::min(end, column + 1.0) - std::max<double>(start, column), 0.0);
    }
  }
  return load;
}

std::vector<double> peak_bytes(std::span<const trace::MemorySample> samples,
                               std::int64_t trace::MemorySample::* pool, double wall_s,
                               int columns) {
  std::vector<double> peaks(columns);
  const double columns_per_s = wall_s > 0 ? columns / wall_s : 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const double end_s = index + 1 < samples.size() ? samples[index + 1].time_s : wall_s;
    const int first = column_at(samples[index].time_s * columns_per_s, columns);
    for (int column = first; column <= column_at(end_s * columns_per_s, columns); ++column) {
      peaks[column] = std::max(peaks[column], static_cast<double>(samples[index].*pool));
    }
  }
  return peaks;
}

std::string area_chart(std::span<const double> values, double full) {
  std::string path = fmt::format("M0 {}", chart_levels);
  int last_level = 0;
  for (std::size_t column = 0; column <= values.size(); ++column) {
    const int level = column < values.size() ? level_of(values[column], full) : 0;
    if (level != last_level) {
      path += fmt::format("H{}V{}", column, chart_levels - level);
      last_level = level;
    }
  }
  return fmt::format(R"(<svg viewBox="0 0 {} {}" preserveAspectRatio="none"><path d="{}Z"/></svg>)",
                     values.size(), chart_levels, path);
}

double tick_seconds(double wall_s) {
  const double least_s = std::max(wall_s / 8, 1e-4);
  const double power = std::pow(10, std::floor(std::log10(least_s)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least_s) {
      return factor * power;
    }
  }
  return 10 * power;
}

}  // namespace millrace::profile
