#include "stages/maps/polygons.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace millrace::stages {
namespace {

/// The first pixel along an axis whose centre is at or after a position.
std::int64_t pixel_after(double position, std::int64_t side_px) {
  return static_cast<std::int64_t>(
      std::clamp(std::ceil(position - 0.5), 0.0, static_cast<double>(side_px)));
}

}  // namespace

PolygonRasteriser::PolygonRasteriser(const std::vector<geo::Ring>& rings, Size size) : size_(size) {
  for (const geo::Ring& ring : rings) {
    for (std::size_t index = 0; index < ring.size(); ++index) {
      add_side(ring[index], ring[(index + 1) % ring.size()]);
    }
  }
}

void PolygonRasteriser::fill(const Rect& rect, std::span<double> values) const {
  for (auto entry = sides_by_strip_.lower_bound(rect.y / strip_px);
       entry != sides_by_strip_.end() && entry->first * strip_px < rect.bottom(); ++entry) {
    const auto& [strip, sides] = *entry;
    const std::int64_t top = std::max(rect.y, strip * strip_px);
    const std::int64_t bottom = std::min(rect.bottom(), (strip + 1) * strip_px);
    for (const Side& side : sides) {
      for (std::int64_t y = std::max(top, side.top); y < std::min(bottom, side.bottom); ++y) {
        if (const std::int64_t x = std::max(column_after(side, y), rect.x); x < rect.right()) {
          values[(y - rect.y) * rect.width + (x - rect.x)] += side.winding;
        }
      }
    }
  }
  for (std::int64_t row = 0; row < rect.height; ++row) {
    const std::span<double> steps = values.subspan(row * rect.width, rect.width);
    std::partial_sum(steps.begin(), steps.end(), steps.begin());
  }
}

std::int64_t PolygonRasteriser::column_after(const Side& side, std::int64_t y) const {
  const double down = static_cast<double>(y) + 0.5 - side.upper.y;
  return pixel_after(side.upper.x + side.slope * down, size_.width);
}

void PolygonRasteriser::add_side(Point from, Point to) {
  const Point upper = from.y < to.y ? from : to;
  const Side side{upper, (to.x - from.x) / (to.y - from.y), pixel_after(upper.y, size_.height),
                  pixel_after(std::max(from.y, to.y), size_.height), from.y < to.y ? -1.0 : 1.0};
  if (side.top == side.bottom) {
    return;
  }
  for (std::int64_t strip = side.top / strip_px; strip * strip_px < side.bottom; ++strip) {
    sides_by_strip_[strip].push_back(side);
    held_bytes_ += sizeof(Side);
  }
  for (const std::int64_t y : {side.top, side.bottom - 1}) {
    left_ = std::min(left_, column_after(side, y));
    right_ = std::max(right_, column_after(side, y));
  }
  top_ = std::min(top_, side.top);
  bottom_ = std::max(bottom_, side.bottom);
}

}  // namespace millrace::stages
