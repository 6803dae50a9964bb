#pragma once

#include <memory>
#include <vector>

#include "geo/reprojection.hpp"
#include "graph/context.hpp"

// The parameters by which a stage is told where on a map its result lies.
namespace millrace::stages {

graph::Parameter crs_parameter(std::string help);
graph::Parameter bounds_parameter(std::string help);
graph::Parameter resolution_parameter(std::string help);

/// The CRS that the `crs` argument gives, or none.
Georeferencing crs_argument(const graph::Arguments& arguments);

/// The `bounds` argument. In a geographic `map`, bounds that end west of their start cross the
/// antimeridian, and so end beyond 180.
geo::Extent bounds_argument(const graph::Arguments& arguments, const Georeferencing& map);

/// The width and height of a pixel, from the `resolution` argument.
Point resolution_argument(const graph::Arguments& arguments);

/// Rounds a side to whole pixels. Throws ErrorKind::job if it is past the limit.
std::int64_t side_of_grid(double pixels);

/// The result's grid, and the way from its map to the stage's input.
struct TargetGrid {
  std::shared_ptr<const geo::Reprojection> reprojection;
  geo::MapGrid grid;
};

/// Follows the arguments `crs`, `resolution`, `bounds` and `like`.
TargetGrid target_grid(const graph::Context& context);

/// The least rectangle of the input's pixels that covers the arguments `bounds` and `crs`, as far
/// as the input reaches. Throws ErrorKind::job if the bounds miss it.
Rect pixels_in_bounds(const graph::Context& context);

/// Throws ErrorKind::job, for an image that has no pixel in `extent`.
[[noreturn]] void refuse_missed_image(const geo::Extent& extent,
                                      const geo::Reprojection& reprojection);

}  // namespace millrace::stages
