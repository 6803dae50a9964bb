#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "core/image_info.hpp"
#include "geo/features.hpp"

namespace millrace::stages {

/// Finds the pixels whose centres lie inside polygons, a rectangle at a time.
class PolygonRasteriser {
 public:
  PolygonRasteriser(const std::vector<geo::Ring>& rings, Size size);

  /// The least rectangle that holds all pixels inside.
  Rect bounds() const { return {left_, top_, right_ - left_, bottom_ - top_}; }
  std::int64_t held_bytes() const { return held_bytes_; }

  /// Sets each of `values`, which start as zeros, to the winding number of its pixel.
  void fill(const Rect& rect, std::span<double> values) const;

 private:
  static constexpr std::int64_t strip_px = 512;

  /// A side of a polygon, and the rows whose centres it crosses.
  struct Side {
    Point upper;
    double slope = 0;
    std::int64_t top = 0;
    std::int64_t bottom = 0;
    double winding = 0;
  };

  std::int64_t column_after(const Side& side, std::int64_t y) const;
  void add_side(Point from, Point to);

  Size size_;
  std::map<std::int64_t, std::vector<Side>> sides_by_strip_;
  std::int64_t held_bytes_ = 0;
  std::int64_t left_ = max_side_px;
  std::int64_t top_ = max_side_px;
  std::int64_t right_ = 0;
  std::int64_t bottom_ = 0;
};

}  // namespace millrace::stages
