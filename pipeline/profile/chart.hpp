#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/analysis.hpp"
#include "trace/recorder.hpp"

// A chart has a fixed number of columns, so its size does not grow with the run's.
namespace millrace::profile {

constexpr int chart_columns = 800;

/// How many of the intervals are under way in each column, on average.
std::vector<double> mean_load(std::span<const Interval> intervals, double wall_s,
                              int columns = chart_columns);

/// The most that one pool holds in each column.
std::vector<double> peak_bytes(std::span<const trace::MemorySample> samples,
                               std::int64_t trace::MemorySample::* pool, double wall_s,
                               int columns = chart_columns);

/// An SVG of filled columns, which stretches to its box. `full` is the value at the top, and any
/// value above 0 stays visible.
std::string area_chart(std::span<const double> values, double full);

/// A round number of seconds that divides `wall_s` into at most eight parts.
double tick_seconds(double wall_s);

}  // namespace millrace::profile
