#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace millrace::objects {

/// One axis of an exact Euclidean distance transform, by Felzenszwalb and Huttenlocher's lower
/// envelope of parabolas.
class LowerEnvelope {
 public:
  /// The most memory that an object holds, for each sample of its longest line.
  static constexpr std::int64_t bytes_per_sample = 24;

  /// Replaces each squared distance, which may be infinite, by the least that any sample of the
  /// line gives it. Neighbouring samples are `step` apart.
  void transform(std::span<double> line, double step);

 private:
  struct Parabola {
    double position = 0;
    double height = 0;
    double start = 0;  ///< It is the lowest from here on, until the next one starts.
  };

  void transform_between_zeros(std::span<double> part, double step);

  std::vector<Parabola> parabolas_;
};

}  // namespace millrace::objects
