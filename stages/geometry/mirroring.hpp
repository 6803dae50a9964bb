#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace millrace::stages {

/// Returns the least and the greatest index of an image's side that the indices `first` to `last`
/// repeat, where the image is mirrored again and again beyond its edges.
inline std::pair<std::int64_t, std::int64_t> mirrored_range(std::int64_t first, std::int64_t last,
                                                            std::int64_t size_px) {
  const std::int64_t period = 2 * size_px;
  const std::int64_t start = (first % period + period) % period;
  const std::int64_t end = start + last - first;
  const auto folded = [&](std::int64_t index) {
    return std::min(index % period, period - 1 - index % period);
  };
  const bool passes_start = end >= period;
  const bool passes_end = end >= (start < size_px ? size_px : period + size_px);
  return {passes_start ? 0 : std::min(folded(start), folded(end)),
          passes_end ? size_px - 1 : std::max(folded(start), folded(end))};
}

}  // namespace millrace::stages
