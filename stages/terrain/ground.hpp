#pragma once

#include <functional>
#include <optional>

#include "graph/context.hpp"

namespace millrace::stages {

/// The distances on the ground from one column and one row to the next, in the unit of the image's
/// heights.
class Ground {
 public:
  /// Warns about each assumption that it makes. Throws ErrorKind::file if the pixels have no area.
  explicit Ground(graph::Context& context);

  bool is_geographic() const { return globe_.has_value(); }
  /// The displacement east and north of one column (`across`) and one row (`down`), in the middle
  /// of a row.
  Affine steps_at(std::int64_t row) const;

  struct Globe {
    double radius_m = 0;  ///< At the equator.
    double flattening = 0;
    double radians_per_unit = 0;
  };

 private:
  /// With no georeferencing, north is up, and a pixel is one unit of height wide.
  Affine transform_{{}, {1, 0}, {0, -1}};
  double middle_column_;
  std::optional<Globe> globe_;
  /// The units of height in one unit of the CRS or, for a geographic CRS, in one metre.
  double scale_ = 1;
};

/// Gives a row's displacements, as Ground::steps_at() does. Several threads call it at once.
using GroundSteps = std::function<Affine(std::int64_t row)>;

/// Calls a function of kernels/terrain/terrain.cl on the heights, and describes the result as
/// float32.
graph::Image add_relief(graph::Context& context, GroundSteps steps, graph::Call call);

}  // namespace millrace::stages
