#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "stages/maps/sampling.hpp"

namespace millrace::stages {

/// Converts a result's image coordinates to its source's in place, or to NaN.
using PointMapping = std::function<void(std::span<Point>)>;

/// The positions of a square cell's corners, row by row. They are at the centres of pixels.
using CellCorners = std::array<Point, 4>;

/// Interpolates bilinearly. Both coordinates of `share` run from 0 to 1.
Point interpolated(const CellCorners& corners, Point share);

/// The positions of a cell's corners, of the middles of its sides and of its centre, row by row.
struct Stencil {
  std::array<Point, 9> points;

  CellCorners corners() const { return {points[0], points[2], points[6], points[8]}; }
  /// How far interpolation between the corners is off. It is NaN if a point has no position.
  double error_px() const;
  /// Whether the cell has no position at all, or lies well outside a source of this size.
  bool misses(Size source) const;
  /// The filter's stretch along each axis of the source.
  Point stretch(std::int64_t cell_px, Size source, const SamplingFilter& filter) const;
};

/// The stencils of a block of cells, row by row, which starts with the cell `first`.
std::vector<Stencil> stencils_of(const PointMapping& mapping, const Rect& first,
                                 std::int64_t columns, std::int64_t rows);

}  // namespace millrace::stages
