#include "device/pacer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace millrace::device {
namespace {

/// The rest is left for noise, and for a slice that is dearer than the one that foretold it.
constexpr double aimed_share = 0.6;
/// A dear part of a chunk that one slice has missed has few turns in the next.
constexpr double most_growth = 8;
/// How far below the truth an estimate may be, before and after a slice has been timed.
constexpr double untested_margin = 16;
constexpr double tested_margin = 2;

}  // namespace

Pacer::Pacer(double max_launch_s, double estimated_turn_s, std::int64_t least_turns)
    : aim_s_(aimed_share * max_launch_s),
      estimated_turn_s_(estimated_turn_s),
      least_turns_(least_turns) {}

std::int64_t Pacer::first_slice() const {
  if (estimated_turn_s_ == 0) {
    return least_turns_;
  }
  const double margin = measured_turn_s_ == 0 ? untested_margin : tested_margin;
  return turns_within(aim_s_ / (margin * std::max(estimated_turn_s_, measured_turn_s_)));
}

std::int64_t Pacer::next_slice(std::int64_t turns, double seconds) {
  const auto done = static_cast<double>(turns);
  measured_turn_s_ = seconds / done;
  return turns_within(done * (seconds * most_growth < aim_s_ ? most_growth : aim_s_ / seconds));
}

std::int64_t Pacer::turns_within(double turns) const {
  constexpr double most = std::numeric_limits<std::int32_t>::max();
  return std::max(least_turns_, static_cast<std::int64_t>(std::min(turns, most)));
}

std::int64_t scattering_stride(Size grid) {
  // The multiples of these two fractions never fall into step.
  const std::int64_t rows =
      std::llround((std::numbers::phi - 1) * static_cast<double>(grid.height));
  const std::int64_t columns =
      std::llround((std::numbers::sqrt2 - 1) * static_cast<double>(grid.width));
  std::int64_t stride = rows * grid.width + columns;
  while (std::gcd(stride, grid.area()) != 1) {
    ++stride;
  }
  return stride % grid.area();
}

}  // namespace millrace::device
