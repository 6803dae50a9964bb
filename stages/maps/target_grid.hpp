#pragma once

#include <functional>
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

/// The result's grid, and the way from its map to a source.
struct TargetGrid {
  std::shared_ptr<const geo::Reprojection> reprojection;
  geo::MapGrid grid;
};

/// Declares `crs`, `resolution`, `bounds` and `like`, which the next two functions follow.
std::vector<graph::Parameter> target_grid_parameters();

/// The CRS that the arguments ask for, or none.
Georeferencing target_crs(const graph::Context& context);

/// The grid that the arguments ask for on `map`. `usual` gives the one that they leave open.
geo::MapGrid target_grid(const graph::Context& context, const Georeferencing& map,
                         const std::function<geo::MapGrid()>& usual);

/// The georeferencing of a result on `grid`. Heights are not shifted, so it keeps the vertical CRS
/// of `source`.
Georeferencing placed_on(const graph::Context& context, Georeferencing map,
                         const geo::MapGrid& grid, const Georeferencing& source);

/// The least rectangle of the input's pixels that covers the arguments `bounds` and `crs`, as far
/// as the input reaches. Throws ErrorKind::job if the bounds miss it.
Rect pixels_in_bounds(const graph::Context& context);

/// Throws ErrorKind::job, for an image that lies in `image` and has no pixel in `bounds`.
[[noreturn]] void refuse_missed_image(const geo::Extent& bounds, const geo::Extent& image,
                                      const Georeferencing& map);

}  // namespace millrace::stages
