#pragma once

#include <algorithm>
#include <cstdint>

namespace millrace {

/// Divides and rounds up. `count` must not be negative, and `divisor` must be positive.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t divisor) {
  return divide_up(count, divisor) * divisor;
}

struct Size {
  std::int64_t width = 0;
  std::int64_t height = 0;

  constexpr std::int64_t area() const { return width * height; }
  constexpr Size transposed() const { return {height, width}; }
  bool operator==(const Size&) const = default;
};

/// The lesser width and the lesser height.
constexpr Size smaller(Size a, Size b) {
  return {std::min(a.width, b.width), std::min(a.height, b.height)};
}

/// Halves both sides `times` times, rounding up.
constexpr Size halved(Size size, int times) {
  const std::int64_t divisor = std::int64_t{1} << times;
  return {divide_up(size.width, divisor), divide_up(size.height, divisor)};
}

/// Covers columns x to right() - 1 and rows y to bottom() - 1.
struct Rect {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;

  static constexpr Rect of(Size size) { return {0, 0, size.width, size.height}; }

  constexpr std::int64_t right() const { return x + width; }
  constexpr std::int64_t bottom() const { return y + height; }
  constexpr Size size() const { return {width, height}; }
  constexpr std::int64_t area() const { return width * height; }
  constexpr bool empty() const { return width <= 0 || height <= 0; }

  constexpr bool contains(const Rect& other) const {
    return x <= other.x && y <= other.y && other.right() <= right() && other.bottom() <= bottom();
  }
  constexpr Rect moved(std::int64_t dx, std::int64_t dy) const {
    return {x + dx, y + dy, width, height};
  }
  constexpr Rect grown(std::int64_t halo_x_px, std::int64_t halo_y_px) const {
    return {x - halo_x_px, y - halo_y_px, width + 2 * halo_x_px, height + 2 * halo_y_px};
  }
  constexpr Rect transposed() const { return {y, x, height, width}; }
  bool operator==(const Rect&) const = default;
};

constexpr Rect intersection(const Rect& a, const Rect& b) {
  const std::int64_t x = std::max(a.x, b.x);
  const std::int64_t y = std::max(a.y, b.y);
  const Rect shared{x, y, std::min(a.right(), b.right()) - x, std::min(a.bottom(), b.bottom()) - y};
  return shared.empty() ? Rect{} : shared;
}

/// The smallest rectangle that contains `a` and `b`. An empty rectangle is ignored.
constexpr Rect bounding(const Rect& a, const Rect& b) {
  if (a.empty() || b.empty()) {
    return a.empty() ? b : a;
  }
  const std::int64_t x = std::min(a.x, b.x);
  const std::int64_t y = std::min(a.y, b.y);
  return {x, y, std::max(a.right(), b.right()) - x, std::max(a.bottom(), b.bottom()) - y};
}

}  // namespace millrace
