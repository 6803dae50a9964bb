#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/report.hpp"
#include "profile/lanes.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// The one phase that is inferred and not recorded: a driver's pauses before new kernels.
constexpr std::string_view first_launches = "first launches";

struct Interval {
  double start_s = 0;
  double end_s = 0;
};

/// A step, or one phase of start-up or of finishing.
struct Row {
  Lane lane = Lane::start;
  std::string name;
  std::vector<Interval> intervals;
  std::int64_t bytes = 0;
  double active_s = 0;           ///< While at least one of its spans was under way.
  int most_at_once = 0;          ///< Of its spans.
  std::optional<double> busy_s;  ///< From Report::busy_s, if it is there.
};

/// All the launches of a kernel, or of a copy on the device, which has no facts.
struct KernelTotal {
  std::string name;
  std::optional<trace::Kernel> facts;
  std::int64_t launches = 0;
  std::int64_t pixels = 0;
  std::int64_t bytes = 0;
  double seconds = 0;
};

struct Analysis {
  double wall_s = 0;
  /// These three add up to `wall_s`. Reading ahead during start-up is start-up's time.
  double start_s = 0;
  double steps_s = 0;
  double finish_s = 0;

  std::vector<Row> rows;             ///< In the order of the lanes; phases in order of time.
  std::vector<KernelTotal> kernels;  ///< The longest first.
  double kernels_s = 0;
};

Analysis analyse(const trace::Recording& recording, const Report& report);

}  // namespace millrace::profile
