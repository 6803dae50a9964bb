#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The planes of a stack: their axes, their positions and their numbers.
namespace millrace {

constexpr std::int64_t max_planes = 1'000'000;

/// A dimension of a stack.
struct Axis {
  char name = 'Z';  ///< 'Z' for depth or 'T' for time.
  std::int64_t size = 1;
  std::optional<double> step;  ///< The distance or time from one plane to the next.
  std::string unit;            ///< The unit of `step`, as OME writes it: "µm", "s".

  /// Empty if there is no step, or its unit is no length.
  std::optional<double> step_um() const;

  bool operator==(const Axis&) const = default;
};

/// Where a plane lies. Plain pages count as depth.
struct PlanePosition {
  std::size_t series = 0;
  std::int64_t t = 0;
  std::int64_t z = 0;

  std::int64_t along(char axis) const { return axis == 'T' ? t : z; }
  PlanePosition with(char axis, std::int64_t index) const {
    return {series, axis == 'T' ? index : t, axis == 'T' ? z : index};
  }

  auto operator<=>(const PlanePosition&) const = default;
};

/// A run of consecutive planes that form one stack, such as one stage position of a microscope.
struct PlaneSeries {
  std::int64_t count = 1;
  /// The axes, slowest first, whose sizes multiply to `count`. Empty if the planes are just pages.
  std::vector<Axis> axes;

  /// The axis of that name. Plain pages count as depth, and an absent axis has one position.
  Axis axis(char name) const;
  /// How many planes lie between two neighbours along an axis.
  std::int64_t stride_of(char name) const;
  bool contains(PlanePosition position) const {
    return position.t < axis('T').size && position.z < axis('Z').size;
  }
  /// The index of the plane that is nearest to `position`.
  std::int64_t index_of(PlanePosition position) const;
  PlanePosition position_of(std::int64_t index, std::size_t series = 0) const;
  /// Replaces an axis. One that shrinks to a single position is dropped, and pages stay pages.
  PlaneSeries with(const Axis& changed) const;

  bool operator==(const PlaneSeries&) const = default;
};

/// The images of one file that go through a job: scanned pages, depths, times or frames.
struct Planes {
  std::int64_t count = 1;
  std::vector<PlaneSeries> series;  ///< Either empty, or covering every plane.

  /// The axes of the only series. Empty if there are several series, or none.
  std::vector<Axis> axes() const {
    return series.size() == 1 ? series[0].axes : std::vector<Axis>();
  }

  /// Returns `series`, or one series of plain pages if the format has none.
  std::vector<PlaneSeries> all_series() const {
    return series.empty() ? std::vector<PlaneSeries>{{count}} : series;
  }

  bool operator==(const Planes&) const = default;
};

/// Converts between the numbers of planes, which run through all series, and their positions.
class PlaneNumbering {
 public:
  explicit PlaneNumbering(Planes planes = {});

  const Planes& planes() const { return planes_; }
  const std::vector<PlaneSeries>& series() const { return series_; }

  bool contains(PlanePosition position) const {
    return series_.at(position.series).contains(position);
  }
  /// The number of the plane that is nearest to `position` in its series.
  std::int64_t number_of(PlanePosition position) const {
    return firsts_.at(position.series) + series_[position.series].index_of(position);
  }
  PlanePosition position_of(std::int64_t number) const;

 private:
  Planes planes_;
  std::vector<PlaneSeries> series_;
  std::vector<std::int64_t> firsts_;  ///< The number of each series' first plane.
};

/// The planes of a series that one statistic covers. With no member set, each plane has its own.
struct PlaneSpan {
  bool along_z = false;
  bool along_t = false;
  bool across_pages = false;  ///< This applies to a series that has no axes.
};

}  // namespace millrace
