#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/collection.hpp"
#include "geo/reprojection.hpp"

namespace millrace::stages {

/// Where some files lie on a map. Files of one CRS share one reprojection.
class Placement {
 public:
  /// Every member of `files` must have a transform.
  Placement(Collection files, const Georeferencing& map);

  const std::vector<Collection::Member>& members() const { return files_.members; }
  /// Null if the files have different CRSs.
  const Georeferencing* common_crs() const {
    return files_.crs_list.size() == 1 ? files_.crs_list.data() : nullptr;
  }

  /// The least extent that holds all files.
  geo::Extent extent() const;
  /// The width and the height of the finest pixels on the map.
  Point finest_pixel() const;

  /// The rectangle that each file fills of a grid in the files' own CRS, if all lie exactly on it.
  std::optional<std::vector<Rect>> places_on(const Affine& grid) const;
  /// A rectangle of `grid`, which is on the map, that holds all of a file that is inside the grid.
  Rect footprint(std::size_t member, const geo::MapGrid& grid) const;

  /// Converts points of the map to a file's image coordinates in place, or to NaN.
  void to_file(std::size_t member, std::span<Point> points) const;
  /// The step in a file's image coordinates that goes once round the globe, if its CRS is in
  /// degrees.
  std::optional<Point> turn_of(std::size_t member) const;

 private:
  /// The reprojection of the first file of a CRS, and that file's transform.
  struct Projection {
    std::unique_ptr<geo::Reprojection> reprojection;
    Affine transform;
  };

  /// Converts a file's image coordinates to the map's, and drops those that have no place there.
  std::vector<Point> on_map(std::size_t member, std::vector<Point> points) const;
  /// The side of a square as large as a file's pixel on the map. It is the median of a few places,
  /// since one of them may be a pole.
  double reprojected_pixel(std::size_t member) const;
  /// Points all over a file, on the map. Their longitudes do not jump at the antimeridian.
  std::vector<Point> spread_over(std::size_t member) const;

  Collection files_;
  Georeferencing map_;
  std::vector<Projection> projections_;  ///< Indexed like Collection::crs_list.
};

}  // namespace millrace::stages
