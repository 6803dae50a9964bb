#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "trace/recording.hpp"

namespace millrace::profile {

using trace::Lane;

/// Those of the steps are the names in Report::limited_by.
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

}  // namespace millrace::profile
