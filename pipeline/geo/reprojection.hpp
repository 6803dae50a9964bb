#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "core/geometry.hpp"
#include "core/georeferencing.hpp"

namespace millrace::geo {

/// A rectangle on a map whose north is up.
struct Extent {
  double west = 0;
  double south = 0;
  double east = 0;
  double north = 0;

  /// The least extent that holds both.
  Extent joined(const Extent& other) const {
    return {std::min(west, other.west), std::min(south, other.south), std::max(east, other.east),
            std::max(north, other.north)};
  }
};

/// Pixels on a map.
struct MapGrid {
  Size size;
  Affine transform;

  /// The least extent that holds the grid.
  Extent extent() const;
};

/// Maps the coordinates of a map to those of an image, through its transform, control points or
/// RPC. It needs no GDAL if the image has a transform into the map's own CRS. Thread-safe.
class Reprojection {
 public:
  /// Only the CRS of `map` counts. If it states none, it is the image's. Throws ErrorKind::job if
  /// the image lacks the georeferencing that is needed.
  Reprojection(const Georeferencing& image, Size size, const Georeferencing& map);
  Reprojection(const Reprojection&) = delete;
  Reprojection& operator=(const Reprojection&) = delete;
  ~Reprojection();

  /// The map's CRS, which for an RPC is WGS 84 unless another was given.
  const Georeferencing& map() const { return map_; }

  /// These convert the points in place. One that has no place in the other CRS becomes NaN.
  void to_image(std::span<Point> points) const;
  void to_map(std::span<Point> points) const;

  /// The grid that gdalwarp would choose: north is up, and it covers the image with square pixels
  /// of about the same number. An image that is already such a grid keeps its own.
  MapGrid default_grid() const;

 private:
  class Transformer;

  Georeferencing image_;
  Size size_;
  Georeferencing map_;
  std::unique_ptr<Transformer> transformer_;  ///< Null if the image's transform is enough.
};

}  // namespace millrace::geo
