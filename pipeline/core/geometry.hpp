#pragma once

#include <algorithm>
#include <cstdint>

namespace millrace {

/// For a count that is not negative and a positive step.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

struct Size {
  std::int64_t width = 0;
  std::int64_t height = 0;

  constexpr std::int64_t area() const { return width * height; }
  /// With columns and rows exchanged.
  constexpr Size transposed() const { return {height, width}; }
  bool operator==(const Size&) const = default;
};

/// The lesser width and the lesser height.
constexpr Size smaller(Size a, Size b) {
  return {std::min(a.width, b.width), std::min(a.height, b.height)};
}

/// With sides halved `times` times, and rounded up.
constexpr Size halved(Size size, int times) {
  const std::int64_t step = std::int64_t{1} << times;
  return {divide_up(size.width, step), divide_up(size.height, step)};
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

/// The smallest rectangle that holds both. An empty one adds nothing.
constexpr Rect bounding(const Rect& a, const Rect& b) {
  if (a.empty() || b.empty()) {
    return a.empty() ? b : a;
  }
  const std::int64_t x = std::min(a.x, b.x);
  const std::int64_t y = std::min(a.y, b.y);
  return {x, y, std::max(a.right(), b.right()) - x, std::max(a.bottom(), b.bottom()) - y};
}

}  // namespace millrace
