#include "stages/gaussian_blur/interpolation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "core/geometry.hpp"

namespace millrace::stages {
namespace {

/// As in kernels/wide_blur.cl.
constexpr int most_knots = 16;
/// A longer strip needs more knots, and loses digits where their weights differ most.
constexpr double longest_strip_sigmas = 1.5;
/// A strip's results wait in private memory, of which a GPU has little.
constexpr double longest_strip_px = 256;

/// Chebyshev's, which spread the error evenly over the strip.
std::vector<double> knot_places(int strip_px, int count) {
  std::vector<double> places(count);
  for (int knot = 0; knot < count; ++knot) {
    places[knot] = (strip_px - 1) * (1 - std::cos(std::numbers::pi * (knot + 0.5) / count)) / 2;
  }
  return places;
}

/// Lagrange's: the polynomial through the knots, at `row`.
std::vector<double> blend_at(const std::vector<double>& places, int row) {
  std::vector<double> blend(places.size(), 1);
  for (std::size_t knot = 0; knot < places.size(); ++knot) {
    for (std::size_t other = 0; other < places.size(); ++other) {
      blend[knot] *= other == knot ? 1 : (row - places[other]) / (places[knot] - places[other]);
    }
  }
  return blend;
}

double worst_error(const Gaussian& gaussian, int strip_px, const std::vector<double>& places) {
  // The error changes slowly with the distance, so a sample of distances finds it.
  constexpr int steps = 12;
  double worst = 0;
  for (int row = 0; row < strip_px; ++row) {
    const std::vector<double> blend = blend_at(places, row);
    for (int step = -steps; step <= steps; ++step) {
      const double distance_px = static_cast<double>(gaussian.radius_px()) * step / steps;
      double weight = 0;
      for (std::size_t knot = 0; knot < places.size(); ++knot) {
        weight += blend[knot] * gaussian.at(row + distance_px - places[knot]);
      }
      worst = std::max(worst, std::abs(weight / gaussian.at(distance_px) - 1));
    }
  }
  return worst;
}

std::vector<double> table_of(const Gaussian& gaussian, int strip_px,
                             const std::vector<double>& places) {
  std::vector<double> table;
  const auto end_entry = [&] { table.resize(round_up(std::ssize(table), 4)); };
  for (int row = -gaussian.radius_px(); row < strip_px + gaussian.radius_px(); ++row) {
    for (const double place : places) {
      table.push_back(gaussian.at(row - place));
    }
    end_entry();
  }
  for (int row = 0; row < strip_px; ++row) {
    for (const double share : blend_at(places, row)) {
      table.push_back(share / 4);
    }
    end_entry();
  }
  return table;
}

}  // namespace

Gaussian::Gaussian(double sigma)
    : sigma_(sigma), radius_px_(static_cast<int>(std::lround(3 * sigma))) {
  double total = 1;
  for (int distance = 1; distance <= radius_px_; ++distance) {
    total += 2 * at(distance);
  }
  scale_ = 1 / total;
}

double Gaussian::at(double distance_px) const {
  const double deviations = distance_px / sigma_;
  return scale_ * std::exp(-deviations * deviations / 2);
}

Interpolation interpolation_of(const Gaussian& gaussian, double tolerance) {
  const double longest_px = std::min(longest_strip_sigmas * gaussian.sigma(), longest_strip_px);
  const auto strip_px = static_cast<int>(std::bit_floor(static_cast<unsigned>(longest_px)));
  int knots = 2;
  while (worst_error(gaussian, strip_px, knot_places(strip_px, knots)) > tolerance) {
    ++knots;
    ensure(knots <= most_knots, "a few knots follow a Gaussian over a short strip");
  }
  return {strip_px, knots, table_of(gaussian, strip_px, knot_places(strip_px, knots))};
}

}  // namespace millrace::stages
