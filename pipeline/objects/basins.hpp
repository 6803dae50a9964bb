#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <vector>

#include "core/geometry.hpp"

namespace millrace::objects {

/// The watershed of one object, in memory. Pixels are indices into its box, in raster order.
class Basins {
 public:
  /// The most memory that an object takes, for each pixel of its box and for each of its own.
  static constexpr std::int64_t bytes_per_box_px = 21;
  static constexpr std::int64_t bytes_per_object_px = 32;
  /// It takes this much more for each pixel along the box's longest side.
  static constexpr std::int64_t bytes_per_line_px = 48;

  Basins(Size size, std::int64_t depth, std::stop_token stop);

  /// Makes a pixel part of the object. A marker of 0 is none.
  void add(std::int64_t pixel, double height, std::uint32_t marker);

  /// Makes the relief the negative distance to the nearest pixel of the box that is not in the
  /// object. Returns its peaks as scikit-image's `peak_local_max` finds them, with the highest
  /// first.
  std::vector<std::int64_t> find_distance_peaks(std::int64_t min_distance_px);
  /// Gives a marker to a peak, and to the peaks that are connected to it.
  void mark(std::int64_t peak, std::uint32_t marker);

  /// Spreads the markers over the object, lowest pixel first. Of equally low pixels, the one that
  /// was reached first goes first.
  void flood();
  std::span<const std::uint32_t> labels() const { return labels_; }

 private:
  struct Axis {
    std::int64_t length = 0;
    std::int64_t stride = 0;

    std::int64_t position_of(std::int64_t pixel) const { return pixel / stride % length; }
  };

  /// Copies each line along each axis, lets `change` change it, and copies it back.
  template <typename Change>
  void change_lines(std::vector<double>& values, const Change& change) const;
  /// Visits the neighbours in raster order, without diagonals.
  template <typename Visit>
  void for_each_neighbour(std::int64_t pixel, const Visit& visit) const;
  void block_around(std::int64_t pixel, std::int64_t radius_px, std::vector<bool>& blocked) const;

  std::stop_token stop_;
  Axis x_;
  Axis y_;
  Axis z_;
  std::int64_t object_px_ = 0;
  std::vector<bool> is_inside_;
  std::vector<bool> is_peak_;
  std::vector<double> relief_;
  std::vector<std::uint32_t> labels_;
};

}  // namespace millrace::objects
