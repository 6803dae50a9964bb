#include "profile/analysis.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

namespace millrace::profile {
namespace {

/// A shorter pause before a kernel's first launch is ordinary launch latency.
constexpr double shortest_first_launch_s = 0.005;

struct Concurrency {
  double active_s = 0;
  int peak = 0;
};

Concurrency concurrency_of(const std::vector<Interval>& intervals) {
  std::vector<std::pair<double, int>> changes;
  for (const Interval& interval : intervals) {
    changes.emplace_back(interval.start_s, 1);
    changes.emplace_back(interval.end_s, -1);
  }
  std::ranges::sort(changes);
  Concurrency concurrency;
  int running = 0;
  double since_s = 0;
  for (const auto& [time_s, change] : changes) {
    concurrency.active_s += running > 0 ? time_s - since_s : 0;
    since_s = time_s;
    running += change;
    concurrency.peak = std::max(concurrency.peak, running);
  }
  return concurrency;
}

std::optional<double> busy_seconds(Lane lane, const Report::Busy& busy) {
  const std::map<Lane, double> by_lane{
      {Lane::read, busy.read},       {Lane::upload, busy.upload}, {Lane::compute, busy.compute},
      {Lane::deflate, busy.deflate}, {Lane::decode, busy.decode}, {Lane::download, busy.download},
      {Lane::encode, busy.encode},   {Lane::write, busy.write}};
  return by_lane.contains(lane) ? std::optional(by_lane.at(lane)) : std::nullopt;
}

/// A driver may finish compiling a kernel when it is first launched, and no event covers that. It
/// shows as a pause of the whole run, which ends with the launch. `spans` must be sorted by time.
std::vector<Interval> pauses_before_first_launches(const std::vector<trace::Span>& spans) {
  std::vector<Interval> pauses;
  std::set<std::size_t> launched;
  double covered_s = 0;
  for (const trace::Span& span : spans) {
    const bool is_first = runs_kernels(span.lane) && launched.insert(span.name).second;
    if (is_first && span.start_s - covered_s >= shortest_first_launch_s) {
      pauses.push_back({covered_s, span.start_s});
    }
    covered_s = std::max(covered_s, span.end_s);
  }
  return pauses;
}

std::vector<Row> rows_of(const trace::Recording& recording, const Report& report) {
  std::vector<trace::Span> spans = recording.spans;
  std::ranges::sort(spans, {}, &trace::Span::start_s);
  std::map<std::pair<Lane, std::string_view>, Row> by_name;
  for (const trace::Span& span : spans) {
    const std::string_view name = recording.names[span.name];
    Row& row = by_name[{span.lane, is_overhead(span.lane) ? name : lane_name(span.lane)}];
    row.intervals.push_back({span.start_s, span.end_s});
    row.bytes += span.bytes;
  }
  if (std::vector<Interval> pauses = pauses_before_first_launches(spans); !pauses.empty()) {
    by_name[{Lane::start, first_launches}].intervals = std::move(pauses);
  }

  std::vector<Row> rows;
  for (auto& [key, row] : by_name) {
    const Concurrency concurrency = concurrency_of(row.intervals);
    row.lane = key.first;
    row.name = key.second;
    row.active_s = concurrency.active_s;
    row.peak_concurrency = concurrency.peak;
    row.busy_s = busy_seconds(row.lane, report.busy_s);
    rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, {},
                    [](const Row& row) { return std::pair(row.lane, row.intervals[0].start_s); });
  return rows;
}

std::vector<Interval> intervals_of(const std::vector<Row>& rows,
                                   const std::function<bool(Lane)>& is_wanted) {
  std::vector<Interval> intervals;
  for (const Row& row : rows) {
    if (is_wanted(row.lane)) {
      intervals.insert(intervals.end(), row.intervals.begin(), row.intervals.end());
    }
  }
  return intervals;
}

/// Divides the wall time into start-up, pixel work and finishing. Idle time counts as start-up
/// before the first pixel work, as finishing after the last, and otherwise as pixel work. In a
/// batch, overhead that overlaps another file's pixel work counts as pixel work.
void split_wall_time(Analysis& analysis, bool is_batch) {
  const std::vector<Interval> pixel_work = intervals_of(analysis.rows, std::not_fn(is_overhead));
  if (pixel_work.empty()) {
    analysis.start_s = analysis.wall_s;
    return;
  }
  auto starting = intervals_of(analysis.rows, [](Lane lane) { return lane == Lane::start; });
  starting.push_back({0, std::ranges::min(pixel_work, {}, &Interval::start_s).start_s});
  auto overhead = intervals_of(analysis.rows, [](Lane lane) { return lane == Lane::finish; });
  overhead.push_back({std::ranges::max(pixel_work, {}, &Interval::end_s).end_s, analysis.wall_s});
  overhead.insert(overhead.end(), starting.begin(), starting.end());
  const auto own_s = [&](std::vector<Interval> intervals) {
    if (!is_batch) {
      return concurrency_of(intervals).active_s;
    }
    intervals.insert(intervals.end(), pixel_work.begin(), pixel_work.end());
    return concurrency_of(intervals).active_s - concurrency_of(pixel_work).active_s;
  };
  analysis.start_s = own_s(starting);
  analysis.finish_s = std::max(own_s(overhead) - analysis.start_s, 0.0);
  analysis.pixel_work_s = std::max(analysis.wall_s - analysis.start_s - analysis.finish_s, 0.0);
}

std::vector<KernelTotal> kernel_totals(const trace::Recording& recording) {
  std::map<std::string_view, KernelTotal> by_name;
  for (const trace::Kernel& kernel : recording.kernels) {
    by_name[kernel.name].properties = kernel;
  }
  for (const trace::Span& span : recording.spans) {
    if (runs_kernels(span.lane)) {
      KernelTotal& total = by_name[recording.names[span.name]];
      ++total.launches;
      total.pixels += span.pixels;
      total.bytes += span.bytes;
      total.seconds += span.end_s - span.start_s;
    }
  }
  std::vector<KernelTotal> totals;
  for (auto& [name, total] : by_name) {
    total.name = name;
    totals.push_back(std::move(total));
  }
  std::ranges::sort(totals, std::greater(), &KernelTotal::seconds);
  return totals;
}

}  // namespace

Analysis analyse(const trace::Recording& recording, const Report& report) {
  Analysis analysis{.wall_s = report.wall_s,
                    .rows = rows_of(recording, report),
                    .kernels = kernel_totals(recording)};
  for (const trace::Span& span : recording.spans) {
    analysis.wall_s = std::max(analysis.wall_s, span.end_s);
  }
  for (const KernelTotal& kernel : analysis.kernels) {
    analysis.kernels_s += kernel.seconds;
  }
  split_wall_time(analysis, report.items.size() > 1);
  return analysis;
}

}  // namespace millrace::profile
