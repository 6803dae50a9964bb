#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace millrace::stages {

/// One axis of `from_px` samples, and the part of it that `to_px` results cover. The part may
/// leave the image by half a sample at most.
struct SampledAxis {
  std::int64_t from_px = 0;
  std::int64_t to_px = 0;
  double start_px = 0;
  double length_px = 0;

  bool changes_nothing() const {
    return to_px == from_px && start_px == 0 && length_px == static_cast<double>(from_px);
  }
};

/// Which samples of one axis each result of a resize reads, and with what weights. The arithmetic
/// is in doubles on the host, so that samples on a filter's very edge fall as they do in Pillow.
class Sampling {
 public:
  Sampling(std::string_view filter, const SampledAxis& axis);

  bool changes_nothing() const { return changes_nothing_; }
  std::int64_t to_px() const { return to_px_; }
  /// Every result reads this many samples in a row, all inside the image.
  std::int64_t taps() const { return taps_; }
  /// The first of them. It never falls as `index` rises.
  std::int64_t first(std::int64_t index) const;
  /// Fills `taps()` weights, which add up to 1.
  void weights(std::int64_t index, std::span<double> out) const;

 private:
  double centre(std::int64_t index) const;
  std::int64_t bound(double position) const;

  double (*shape_)(double) = nullptr;  ///< Null for `nearest`.
  std::int64_t from_px_;
  std::int64_t to_px_;
  bool changes_nothing_;
  double start_px_;
  double step_;
  double stretch_;
  double reach_ = 0;
  std::int64_t taps_ = 1;
  std::vector<double> nearest_marks_;
};

}  // namespace millrace::stages
