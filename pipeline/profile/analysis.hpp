#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "millrace/report.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

using trace::Lane;

/// These match the names in Report::limited_by, except that the report counts "decode" as
/// "read", and "deflate" as "encode".
constexpr std::string_view lane_name(Lane lane) {
  constexpr auto names = std::to_array<std::string_view>(
      {"start", "read", "gather", "decode", "upload", "compute", "deflate", "download", "scatter",
       "encode", "write", "finish"});
  static_assert(names.size() == static_cast<std::size_t>(Lane::finish) + 1);
  return names.at(static_cast<std::size_t>(lane));
}

/// Whether the lane holds start-up or finishing, as opposed to work on pixels.
constexpr bool is_overhead(Lane lane) {
  return lane == Lane::start || lane == Lane::finish;
}

constexpr bool runs_kernels(Lane lane) {
  return lane == Lane::decode || lane == Lane::compute || lane == Lane::deflate;
}

constexpr bool is_on_device(Lane lane) {
  return runs_kernels(lane) || lane == Lane::upload || lane == Lane::download;
}

/// The name of the lane that Report::limited_by refers to.
inline std::string_view limiting_lane(const Report& report) {
  const Report::Busy& busy = report.busy_s;
  if (report.limited_by == "read" && busy.decode >= busy.read) {
    return lane_name(Lane::decode);
  }
  const bool device_encodes = report.limited_by == "encode" && busy.deflate >= busy.encode;
  return device_encodes ? lane_name(Lane::deflate) : report.limited_by;
}

/// The name of the row for a driver's pauses before new kernels, which are inferred, not recorded.
constexpr std::string_view first_launches = "first launches";

struct Interval {
  double start_s = 0;
  double end_s = 0;
};

/// A row of the profile: the spans of one lane, or those of one name within an overhead lane.
struct Row {
  Lane lane = Lane::start;
  std::string name;
  std::vector<Interval> intervals;
  std::int64_t bytes = 0;
  double active_s = 0;           ///< The time during which at least one span was running.
  int peak_concurrency = 0;      ///< The most spans that ran at once.
  std::optional<double> busy_s;  ///< The lane's figure in Report::busy_s, if it has one.
};

/// Sums all the launches of one kernel, or all the copies within the device.
struct KernelTotal {
  std::string name;
  std::optional<trace::Kernel> properties;  ///< Empty for the copies.
  std::int64_t launches = 0;
  std::int64_t pixels = 0;
  std::int64_t bytes = 0;
  double seconds = 0;
};

struct Analysis {
  double wall_s = 0;
  /// The next three add up to `wall_s`. Prefetching during start-up counts as start-up.
  double start_s = 0;
  double pixel_work_s = 0;
  double finish_s = 0;

  std::vector<Row> rows;             ///< Sorted by lane, and then by starting time.
  std::vector<KernelTotal> kernels;  ///< The longest first.
  double kernels_s = 0;
};

Analysis analyse(const trace::Recording& recording, const Report& report);

}  // namespace millrace::profile
