#include "stages/clahe/curves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace millrace::stages {

void equalising_curve(statistics::Counts histogram, double clip, std::span<float> curve) {
  const std::uint64_t levels = histogram.size();
  const std::uint64_t total = std::reduce(histogram.begin(), histogram.end());
  if (total == 0) {
    std::ranges::fill(curve, NAN);
    return;
  }
  const auto allowed =
      static_cast<std::uint64_t>(clip * static_cast<double>(total) / static_cast<double>(levels));
  const std::uint64_t limit = clip == 0 ? total : std::max<std::uint64_t>(allowed, 1);
  std::uint64_t excess = 0;
  for (const std::uint64_t count : histogram) {
    excess += count - std::min(count, limit);
  }

  // What is cut off goes to all levels alike, and its remainder to evenly spaced ones.
  const std::uint64_t remainder = excess % levels;
  const std::uint64_t spacing = levels / std::max<std::uint64_t>(remainder, 1);
  // In float32, so that a sum near a half rounds the way that OpenCV's does.
  const float scale = static_cast<float>(levels - 1) / static_cast<float>(total);
  std::uint64_t sum = 0;
  for (std::uint64_t level = 0; level < levels; ++level) {
    sum += std::min(histogram[level], limit) + excess / levels;
    const std::uint64_t of_remainder = std::min(level / spacing + 1, remainder);
    curve[level] = std::nearbyint(static_cast<float>(sum + of_remainder) * scale);
  }
}

}  // namespace millrace::stages
