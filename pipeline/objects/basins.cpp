#include "objects/basins.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "objects/lower_envelope.hpp"

namespace millrace::objects {
namespace {

/// Replaces each value of a line by the greatest within a radius, in linear time.
class SlidingMaximum {
 public:
  explicit SlidingMaximum(std::int64_t radius_px) : radius_px_(radius_px) {}

  void transform(std::span<double> line) {
    // From `first` on, these are the values that may yet be a maximum, in falling order.
    candidates_.clear();
    candidates_.reserve(line.size());
    std::size_t first = 0;
    for (std::int64_t centre = 0, next = 0; centre < std::ssize(line); ++centre) {
      for (; next < std::min(centre + radius_px_ + 1, std::ssize(line)); ++next) {
        while (candidates_.size() > first && candidates_.back().second <= line[next]) {
          candidates_.pop_back();
        }
        candidates_.emplace_back(next, line[next]);
      }
      first += candidates_[first].first < centre - radius_px_ ? 1 : 0;
      line[centre] = candidates_[first].second;
    }
  }

 private:
  std::int64_t radius_px_;
  std::vector<std::pair<std::int64_t, double>> candidates_;
};

}  // namespace

Basins::Basins(Size size, std::int64_t depth, std::stop_token stop)
    : stop_(std::move(stop)),
      x_{size.width, 1},
      y_{size.height, size.width},
      z_{depth, size.area()},
      is_inside_(size.area() * depth),
      is_peak_(is_inside_.size()),
      relief_(is_inside_.size()),
      labels_(is_inside_.size()) {}

void Basins::add(std::int64_t pixel, double height, std::uint32_t marker) {
  is_inside_[pixel] = true;
  relief_[pixel] = height;
  labels_[pixel] = marker;
  ++object_px_;
}

template <typename Change>
void Basins::change_lines(std::vector<double>& values, const Change& change) const {
  for (const Axis& axis : {x_, y_, z_}) {
    std::vector<double> line(axis.length);
    const std::int64_t lines = axis.length > 1 ? std::ssize(values) / axis.length : 0;
    for (std::int64_t nth = 0; nth < lines; ++nth) {
      fail_if_cancelled(stop_);
      const std::int64_t first = nth / axis.stride * axis.stride * axis.length + nth % axis.stride;
      for (std::int64_t index = 0; index < axis.length; ++index) {
        line[index] = values[first + index * axis.stride];
      }
      change(line);
      for (std::int64_t index = 0; index < axis.length; ++index) {
        values[first + index * axis.stride] = line[index];
      }
    }
  }
}

template <typename Visit>
void Basins::for_each_neighbour(std::int64_t pixel, const Visit& visit) const {
  for (const Axis& axis : {z_, y_, x_}) {
    if (axis.length > 1 && axis.position_of(pixel) > 0) {
      visit(pixel - axis.stride);
    }
  }
  for (const Axis& axis : {x_, y_, z_}) {
    if (axis.length > 1 && axis.position_of(pixel) + 1 < axis.length) {
      visit(pixel + axis.stride);
    }
  }
}

void Basins::block_around(std::int64_t pixel, std::int64_t radius_px,
                          std::vector<bool>& blocked) const {
  const auto range_along = [&](const Axis& axis) {
    const std::int64_t centre = axis.position_of(pixel);
    return std::pair(std::max<std::int64_t>(centre - radius_px, 0),
                     std::min(centre + radius_px + 1, axis.length));
  };
  const auto [left, right] = range_along(x_);
  const auto [top, bottom] = range_along(y_);
  const auto [front, back] = range_along(z_);
  for (std::int64_t z = front; z < back; ++z) {
    for (std::int64_t y = top; y < bottom; ++y) {
      std::fill_n(blocked.begin() + z * z_.stride + y * y_.stride + left, right - left, true);
    }
  }
}

std::vector<std::int64_t> Basins::find_distance_peaks(std::int64_t min_distance_px) {
  if (object_px_ == std::ssize(relief_)) {
    return {0};  // With no background, nothing divides the object.
  }
  // Squared distances have the same order as distances, and are exact.
  std::ranges::transform(std::as_const(is_inside_), relief_.begin(),
                         [](bool is_inside) { return is_inside ? INFINITY : 0.0; });
  LowerEnvelope envelope;
  change_lines(relief_, [&](std::span<double> line) { envelope.transform(line, 1); });
  std::vector<double> maxima = relief_;
  SlidingMaximum maximum(min_distance_px);
  change_lines(maxima, [&](std::span<double> line) { maximum.transform(line); });

  std::vector<std::int64_t> peaks;
  for (std::int64_t pixel = 0; pixel < std::ssize(relief_); ++pixel) {
    if (is_inside_[pixel] && relief_[pixel] == maxima[pixel]) {
      peaks.push_back(pixel);
    }
    relief_[pixel] = -relief_[pixel];
  }
  std::ranges::sort(peaks, {},
                    [&](std::int64_t pixel) { return std::pair(relief_[pixel], pixel); });

  std::vector<bool> blocked(relief_.size());
  for (const std::int64_t pixel : peaks) {
    if (!blocked[pixel]) {
      is_peak_[pixel] = true;
      block_around(pixel, min_distance_px - 1, blocked);
    }
  }
  std::erase_if(peaks, [&](std::int64_t pixel) { return !is_peak_[pixel]; });
  return peaks;
}

void Basins::mark(std::int64_t peak, std::uint32_t marker) {
  labels_[peak] = marker;
  for (std::vector pending{peak}; !pending.empty();) {
    const std::int64_t pixel = pending.back();
    pending.pop_back();
    for_each_neighbour(pixel, [&](std::int64_t next) {
      if (is_peak_[next] && labels_[next] == 0) {
        labels_[next] = marker;
        pending.push_back(next);
      }
    });
  }
}

void Basins::flood() {
  using Entry = std::tuple<double, std::int64_t, std::int64_t>;  // Height, age and pixel.
  std::vector<Entry> room;
  room.reserve(object_px_);
  std::priority_queue queue(std::greater<>(), std::move(room));
  std::int64_t age = 0;
  for (std::int64_t pixel = 0; pixel < std::ssize(labels_); ++pixel) {
    if (labels_[pixel] != 0) {
      queue.emplace(relief_[pixel], age++, pixel);
    }
  }
  while (!queue.empty()) {
    fail_if_cancelled(stop_);
    const std::int64_t pixel = std::get<2>(queue.top());
    queue.pop();
    for_each_neighbour(pixel, [&](std::int64_t next) {
      if (is_inside_[next] && labels_[next] == 0) {
        labels_[next] = labels_[pixel];
        queue.emplace(relief_[next], age++, next);
      }
    });
  }
}

}  // namespace millrace::objects
