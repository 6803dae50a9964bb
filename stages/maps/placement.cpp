#include "stages/maps/placement.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/image_info.hpp"

namespace millrace::stages {
namespace {

/// The longitude of the same meridian that is nearest to `middle`.
double longitude_near(double longitude, double middle) {
  return longitude - 360 * std::round((longitude - middle) / 360);
}

Point middle_of(Size size) {
  return {static_cast<double>(size.width) / 2, static_cast<double>(size.height) / 2};
}

}  // namespace

Placement::Placement(Collection files, const Georeferencing& map)
    : files_(std::move(files)), map_(map), projections_(files_.crs_list.size()) {
  for (const Collection::Member& member : files_.members) {
    Georeferencing ground = files_.crs_list[member.crs];
    ground.transform = member.transform;
    Projection& projection = projections_[member.crs];
    try {
      if (!projection.reprojection || !std::isnormal(ground.transform.value().determinant())) {
        projection = {std::make_unique<geo::Reprojection>(ground, member.size, map),
                      ground.transform.value()};
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", member.name, error.what());
    }
  }
}

std::vector<Point> Placement::on_map(std::size_t member, std::vector<Point> points) const {
  const Collection::Member& file = files_.members[member];
  const Projection& projection = projections_[file.crs];
  const Affine& transform = file.transform.value();
  if (has_same_crs(files_.crs_list[file.crs], map_)) {
    std::ranges::transform(points, points.begin(), transform);
    return points;
  }
  std::ranges::transform(points, points.begin(), projection.transform.inverse().after(transform));
  projection.reprojection->to_map(points);
  std::erase_if(points, [](const Point& point) { return std::isnan(point.x); });
  return points;
}

std::vector<Point> Placement::spread_over(std::size_t member) const {
  constexpr int steps = 8;
  const Point middle = middle_of(files_.members[member].size);
  std::vector<Point> points;
  for (int row = 0; row <= steps; ++row) {
    for (int column = 0; column <= steps; ++column) {
      points.push_back({2 * middle.x * column / steps, 2 * middle.y * row / steps});
    }
  }
  points = on_map(member, std::move(points));
  if (map_.is_geographic() && !has_same_crs(files_.crs_list[files_.members[member].crs], map_) &&
      !points.empty()) {
    const auto [west, east] = std::ranges::minmax(points, {}, &Point::x);
    const auto is_far = [](const Point& point) { return std::abs(point.x) > 90; };
    if (east.x - west.x > 180 && std::ranges::all_of(points, is_far)) {
      std::ranges::for_each(points, [](Point& point) { point.x = longitude_near(point.x, 180); });
    }
  }
  return points;
}

geo::Extent Placement::extent() const {
  geo::Extent all{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  geo::Extent across_antimeridian = all;
  for (std::size_t member = 0; member < files_.members.size(); ++member) {
    for (const auto& [x, y] : spread_over(member)) {
      all = all.joined({x, y, x, y});
      across_antimeridian =
          across_antimeridian.joined({longitude_near(x, 180), y, longitude_near(x, 180), y});
    }
  }
  // Files that are already in degrees keep their longitudes.
  const bool is_reprojected = common_crs() == nullptr || !has_same_crs(*common_crs(), map_);
  const bool is_shorter =
      all.east - all.west > 180 && across_antimeridian.east - across_antimeridian.west < 180;
  return map_.is_geographic() && is_reprojected && is_shorter ? across_antimeridian : all;
}

double Placement::reprojected_pixel(std::size_t member) const {
  const Point middle = middle_of(files_.members[member].size);
  std::vector<double> sides;
  for (const auto& [across, down] :
       std::to_array<Point>({{1, 1}, {0.5, 0.5}, {1.5, 0.5}, {0.5, 1.5}, {1.5, 1.5}})) {
    const Point at{across * middle.x, down * middle.y};
    const std::vector<Point> corners = on_map(member, {at, {at.x + 1, at.y}, {at.x, at.y + 1}});
    const auto step = [&](std::size_t to) {
      return Point{corners[to].x - corners[0].x, corners[to].y - corners[0].y};
    };
    if (corners.size() == 3) {
      sides.push_back(std::sqrt(std::abs(Affine{{}, step(1), step(2)}.determinant())));
    }
  }
  std::ranges::sort(sides);
  return sides.empty() ? HUGE_VAL : sides[sides.size() / 2];
}

Point Placement::finest_pixel() const {
  Point finest{INFINITY, INFINITY};
  for (std::size_t member = 0; member < files_.members.size(); ++member) {
    const Collection::Member& file = files_.members[member];
    const auto& [origin, across, down] = file.transform.value();
    Point pixel{std::abs(across.x), std::abs(down.y)};
    if (across.y != 0 || down.x != 0 || !has_same_crs(files_.crs_list[file.crs], map_)) {
      pixel.x = pixel.y = reprojected_pixel(member);
    }
    finest = {std::min(finest.x, pixel.x), std::min(finest.y, pixel.y)};
  }
  return finest;
}

std::optional<std::vector<Rect>> Placement::places_on(const Affine& grid) const {
  constexpr double most_drift_px = 0.01;
  constexpr double farthest_px = 1e15;
  std::vector<Rect> places;
  for (const Collection::Member& file : files_.members) {
    const Affine to_grid = grid.inverse().after(file.transform.value());
    const Point corner{std::round(to_grid.origin.x), std::round(to_grid.origin.y)};
    const Point middle = middle_of(file.size);
    for (const Point point : {Point{}, Point{2 * middle.x, 0}, Point{0, 2 * middle.y}}) {
      const Point moved = to_grid(point);
      if (!(std::hypot(moved.x - corner.x - point.x, moved.y - corner.y - point.y) <=
            most_drift_px) ||
          std::hypot(corner.x, corner.y) > farthest_px) {
        return std::nullopt;
      }
    }
    places.push_back(Rect::of(file.size).moved(std::llround(corner.x), std::llround(corner.y)));
  }
  return places;
}

Rect Placement::footprint(std::size_t member, const geo::MapGrid& grid) const {
  const std::vector<Point> on_the_map = spread_over(member);
  const Affine to_grid = grid.transform.inverse();
  Rect all;
  for (const double shift : {0.0, -360.0, 360.0}) {
    if (on_the_map.empty() || (shift != 0 && !map_.is_geographic())) {
      break;
    }
    std::vector<Point> points(on_the_map.size());
    std::ranges::transform(on_the_map, points.begin(),
                           [&](Point point) { return to_grid({point.x + shift, point.y}); });
    const auto along = [&](double Point::* axis, std::int64_t side_px) {
      const auto [least, most] = std::ranges::minmax(points, {}, axis);
      // A side may bulge between the points, and a seam may lie between two of them.
      const double margin = 1 + (most.*axis - least.*axis) / 7;
      const auto inside = [&](double at) {
        return std::llround(std::clamp(at, 0.0, static_cast<double>(side_px)));
      };
      return std::pair(inside(least.*axis - margin), inside(most.*axis + margin));
    };
    const auto [left, right] = along(&Point::x, grid.size.width);
    const auto [top, bottom] = along(&Point::y, grid.size.height);
    all = bounding(all, {left, top, right - left, bottom - top});
  }
  return all;
}

std::optional<Point> Placement::turn_of(std::size_t member) const {
  const Collection::Member& file = files_.members[member];
  const Affine to_pixels = file.transform.value().inverse();
  const Point turn{360 * to_pixels.across.x, 360 * to_pixels.across.y};
  return files_.crs_list[file.crs].is_geographic() ? std::optional(turn) : std::nullopt;
}

void Placement::to_file(std::size_t member, std::span<Point> points) const {
  const Collection::Member& file = files_.members[member];
  const Projection& projection = projections_[file.crs];
  const Affine to_pixels = file.transform.value().inverse();
  const bool wraps = files_.crs_list[file.crs].is_geographic();
  const double middle = file.transform.value()(middle_of(file.size)).x;
  projection.reprojection->to_image(points);
  for (Point& point : points) {
    point = projection.transform(point);
    point = to_pixels({wraps ? longitude_near(point.x, middle) : point.x, point.y});
  }
}

}  // namespace millrace::stages
