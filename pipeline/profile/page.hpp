#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>
#include "millrace/report.hpp"
#include "profile/analysis.hpp"
#include "profile/verdict.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// Renders the profile as one HTML page that has no script and loads nothing.
std::string page(const trace::Recording& recording, const Report& report,
                 const JobSettings& settings);

/// A chart has a fixed number of columns, so the page's size does not grow with the run's length.
constexpr int chart_columns = 800;

/// For each column, returns the mean number of intervals that are running.
std::vector<double> mean_concurrency(std::span<const Interval> intervals, double wall_s,
                                     int columns = chart_columns);

/// For each column, returns the most bytes that one memory pool held.
std::vector<double> peak_bytes(std::span<const trace::MemorySample> samples,
                               std::int64_t trace::MemorySample::* pool, double wall_s,
                               int columns = chart_columns);

/// Renders filled columns as an SVG that stretches to its box. `full` is the value at the top, and
/// any value above 0 stays visible.
std::string area_chart(std::span<const double> values, double full);

/// Chooses a round spacing for the time axis's ticks, which gives at most eight intervals.
double tick_seconds(double wall_s);

}  // namespace millrace::profile
