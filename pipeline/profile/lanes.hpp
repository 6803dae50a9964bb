#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "millrace/report.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

using trace::Lane;

/// Those of the steps are the names in Report::limited_by, but for `deflate`.
constexpr std::string_view lane_name(Lane lane) {
  constexpr auto names =
      std::to_array<std::string_view>({"start", "read", "gather", "upload", "compute", "deflate",
                                       "download", "scatter", "encode", "write", "finish"});
  static_assert(names.size() == static_cast<std::size_t>(Lane::finish) + 1);
  return names.at(static_cast<std::size_t>(lane));
}

/// Its spans are phases of start-up or of finishing, and the other lanes are the steps.
constexpr bool holds_phases(Lane lane) {
  return lane == Lane::start || lane == Lane::finish;
}

constexpr bool holds_kernels(Lane lane) {
  return lane == Lane::compute || lane == Lane::deflate;
}

constexpr bool is_on_device(Lane lane) {
  return holds_kernels(lane) || lane == Lane::upload || lane == Lane::download;
}

/// The name of the lane that does the work of Report::limited_by.
inline std::string_view limiting_lane(const Report& report) {
  const Report::Busy& busy = report.busy_s;
  const bool device_encodes = report.limited_by == "encode" && busy.deflate >= busy.encode;
  return device_encodes ? lane_name(Lane::deflate) : report.limited_by;
}

}  // namespace millrace::profile
