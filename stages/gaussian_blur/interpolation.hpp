#pragma once

#include <vector>

namespace millrace::stages {

/// A Gaussian that is cut at 3 sigma, and adds up to 1 within that.
class Gaussian {
 public:
  explicit Gaussian(double sigma);

  double sigma() const { return sigma_; }
  int radius_px() const { return radius_px_; }
  /// It goes on smoothly beyond the radius.
  double at(double distance_px) const;

 private:
  double sigma_;
  int radius_px_;
  double scale_ = 1;
};

/// Gives the blur of each row of a strip as a blend of the blurs at a few places in it, the knots.
struct Interpolation {
  int strip_px = 0;
  int knots = 0;
  /// Entries of a number for each knot, padded to a multiple of four. First come the weights of
  /// each of the `2 * radius + strip_px` rows that a strip reads. Then comes the blend for each of
  /// its own rows, divided by four so that no partial sum overflows.
  std::vector<double> table;
};

/// For a narrower Gaussian, summing every result by itself is as quick.
constexpr double least_interpolated_sigma = 11;

/// Has the fewest knots that keep every weight within `tolerance` times itself.
Interpolation interpolation_of(const Gaussian& gaussian, double tolerance);

}  // namespace millrace::stages
