#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

constexpr std::int64_t max_planes = 1'000'000;

/// A dimension of a stack.
struct Axis {
  char name = 'Z';  ///< 'Z' for depth or 'T' for time.
  std::int64_t size = 1;
  std::optional<double> step;  ///< From one plane to the next.
  std::string unit;            ///< Of the step, as OME writes it: "µm", "s".

  bool operator==(const Axis&) const = default;
};

/// Planes in a row that make up one stack, such as a position of a microscope.
struct PlaneSeries {
  std::int64_t count = 1;
  /// The slowest first; their sizes multiply to `count`. Empty if the planes are merely pages.
  std::vector<Axis> axes;

  bool operator==(const PlaneSeries&) const = default;
};

/// The images of one file that go through a job: scanned pages, depths, times or frames.
struct Planes {
  std::int64_t count = 1;
  std::vector<PlaneSeries> series;  ///< Empty if the format has none; else they hold every plane.

  /// Empty unless all planes are in one series.
  std::vector<Axis> axes() const {
    return series.size() == 1 ? series[0].axes : std::vector<Axis>();
  }

  bool operator==(const Planes&) const = default;
};

}  // namespace millrace
