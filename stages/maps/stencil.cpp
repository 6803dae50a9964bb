#include "stages/maps/stencil.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::stages {

Point interpolated(const CellCorners& corners, Point share) {
  const auto between = [](Point from, Point to, double part) {
    return Point{from.x + part * (to.x - from.x), from.y + part * (to.y - from.y)};
  };
  return between(between(corners[0], corners[1], share.x), between(corners[2], corners[3], share.x),
                 share.y);
}

double Stencil::error_px() const {
  double worst_px = 0;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      const Point guess = interpolated(corners(), {column / 2.0, row / 2.0});
      const Point exact = points.at(3 * row + column);
      const double off_px = std::hypot(guess.x - exact.x, guess.y - exact.y);
      worst_px = std::isnan(off_px) ? off_px : std::max(worst_px, off_px);
    }
  }
  return worst_px;
}

bool Stencil::misses(Size source) const {
  const auto is_beyond = [&, margin_px = 2 * error_px()](double Point::* axis,
                                                         std::int64_t side_px) {
    const auto [least, most] = std::ranges::minmax(points, {}, axis);
    return std::max(-(most.*axis), least.*axis - static_cast<double>(side_px)) > margin_px;
  };
  return std::ranges::all_of(points, [](const Point& point) { return std::isnan(point.x); }) ||
         is_beyond(&Point::x, source.width) || is_beyond(&Point::y, source.height);
}

Point Stencil::stretch(std::int64_t cell_px, Size source, const SamplingFilter& filter) const {
  const auto along = [&](double Point::* axis, std::int64_t side_px) {
    // Of a line's two halves, at most one crosses a discontinuity.
    const auto slope = [&](std::size_t before, std::size_t after) {
      const double middle = points[4].*axis;
      return std::fmin(std::abs(middle - points[before].*axis),
                       std::abs(points[after].*axis - middle));
    };
    const double span_px = 2 * std::hypot(slope(3, 5), slope(1, 7)) / static_cast<double>(cell_px);
    return std::min(filter.stretch_for(span_px), static_cast<double>(side_px));
  };
  return {along(&Point::x, source.width), along(&Point::y, source.height)};
}

std::vector<Stencil> stencils_of(const PointMapping& mapping, const Rect& first,
                                 std::int64_t columns, std::int64_t rows) {
  const double step = static_cast<double>(first.width) / 2;
  const std::int64_t across = 2 * columns + 1;
  std::vector<Point> points;
  points.reserve(across * (2 * rows + 1));
  for (std::int64_t row = 0; row <= 2 * rows; ++row) {
    for (std::int64_t column = 0; column < across; ++column) {
      points.push_back({static_cast<double>(first.x) + 0.5 + step * static_cast<double>(column),
                        static_cast<double>(first.y) + 0.5 + step * static_cast<double>(row)});
    }
  }
  mapping(points);
  std::vector<Stencil> all(columns * rows);
  for (std::int64_t index = 0; index < std::ssize(all); ++index) {
    const std::int64_t corner = 2 * (index / columns * across + index % columns);
    for (std::int64_t point = 0; point < 9; ++point) {
      all[index].points[point] = points[corner + point / 3 * across + point % 3];
    }
  }
  return all;
}

}  // namespace millrace::stages
