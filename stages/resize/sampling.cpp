#include "stages/resize/sampling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace millrace::stages {
namespace {

double box_shape(double x) {
  return x > -0.5 && x <= 0.5 ? 1 : 0;
}

double linear_shape(double x) {
  return std::max(0.0, 1 - std::abs(x));
}

/// Catmull-Rom.
double cubic_shape(double x) {
  x = std::abs(x);
  if (x < 1) {
    return (1.5 * x - 2.5) * x * x + 1;
  }
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double lanczos3_shape(double x) {
  return std::abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
}

struct Filter {
  std::string_view name;
  double (*shape)(double);
  double support;
};

constexpr std::array<Filter, 4> filters{{{"box", box_shape, 0.5},
                                         {"linear", linear_shape, 1},
                                         {"cubic", cubic_shape, 2},
                                         {"lanczos3", lanczos3_shape, 3}}};

/// Pillow reaches each position of `nearest` by adding the step, and the rounding of that sum
/// decides where a centre lies between two samples. Keeping every so many sums lets any index
/// repeat it.
constexpr std::int64_t mark_spacing = 32;

}  // namespace

Sampling::Sampling(std::string_view filter, const SampledAxis& axis)
    : from_px_(axis.from_px),
      to_px_(axis.to_px),
      changes_nothing_(axis.changes_nothing()),
      start_px_(axis.start_px),
      step_(axis.length_px / static_cast<double>(axis.to_px)),
      stretch_(std::max(step_, 1.0)) {
  const auto* found = std::ranges::find(filters, filter, &Filter::name);
  if (found != filters.end()) {
    shape_ = found->shape;
    reach_ = found->support * stretch_;
    taps_ = std::min(from_px_, static_cast<std::int64_t>(2 * reach_ + 1e-6) + 1);
    return;
  }
  double position = start_px_ + step_ / 2;
  for (std::int64_t index = 0; index < to_px_; ++index) {
    if (index % mark_spacing == 0) {
      nearest_marks_.push_back(position);
    }
    position += step_;
  }
}

double Sampling::centre(std::int64_t index) const {
  return start_px_ + (static_cast<double>(index) + 0.5) * step_;
}

std::int64_t Sampling::bound(double position) const {
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(std::floor(position + 0.5)), 0,
                                  from_px_);
}

std::int64_t Sampling::first(std::int64_t index) const {
  if (shape_ != nullptr) {
    return std::min(bound(centre(index) - reach_), from_px_ - taps_);
  }
  double position = nearest_marks_.at(index / mark_spacing);
  for (std::int64_t added = 0; added < index % mark_spacing; ++added) {
    position += step_;
  }
  return std::min(static_cast<std::int64_t>(position), from_px_ - 1);
}

void Sampling::weights(std::int64_t index, std::span<double> out) const {
  if (shape_ == nullptr) {
    out[0] = 1;
    return;
  }
  const double middle = centre(index);
  const std::int64_t start = first(index);
  const double narrowing = 1 / stretch_;
  std::ranges::fill(out, 0);
  double total = 0;
  for (std::int64_t at = bound(middle - reach_); at < bound(middle + reach_); ++at) {
    out[at - start] = shape_((static_cast<double>(at) - middle + 0.5) * narrowing);
    total += out[at - start];
  }
  if (total == 0) {
    // Rounding has put the box's one sample just outside it.
    out[0] = total = 1;
  }
  for (double& weight : out) {
    weight /= total;
  }
}

}  // namespace millrace::stages
