#pragma once

#include <cstdint>

#include "core/geometry.hpp"

namespace millrace::device {

/// Says how many turns each slice of one kernel has, so that it lasts near a time but not beyond.
class Pacer {
 public:
  /// `estimated_turn_s` is 0 if nothing is known. Fewer than `least_turns` would be no quicker.
  Pacer(double max_launch_s, double estimated_turn_s, std::int64_t least_turns);

  /// A chunk may cost far more than the one before, so only an estimate lets it start large.
  std::int64_t first_slice() const;
  /// For the same chunk, after a slice of `turns` has taken `seconds`.
  std::int64_t next_slice(std::int64_t turns, double seconds);

 private:
  std::int64_t turns_within(double turns) const;

  double aim_s_;
  double estimated_turn_s_;
  double measured_turn_s_ = 0;
  std::int64_t least_turns_;
};

/// A step through a grid, row by row and wrapping round, that meets every cell once and spreads
/// its first few over all rows and columns.
std::int64_t scattering_stride(Size grid);

}  // namespace millrace::device
