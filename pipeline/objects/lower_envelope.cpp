#include "objects/lower_envelope.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace millrace::objects {
namespace {

/// Up to this length, trying every neighbour is over twice as fast as building an envelope.
constexpr std::int64_t most_searched_px = 96;

/// Searches outwards from each sample, until no sample further away could be nearer. The samples go
/// in groups, which the compiler turns into vectors.
void transform_by_search(std::span<double> part, double step) {
  constexpr std::int64_t group_px = 8;
  std::array<double, 3 * most_searched_px + group_px> padded;
  const std::int64_t size = std::ssize(part);
  double* const heights = padded.data() + size;
  std::fill_n(padded.begin(), 3 * size + group_px, INFINITY);
  std::ranges::copy(part, heights);
  for (std::int64_t first = 0; first < size; first += group_px) {
    const std::int64_t count = std::min(group_px, size - first);
    std::array<double, group_px> least{};
    std::copy_n(heights + first, group_px, least.begin());
    const double highest = *std::max_element(heights + first, heights + first + count);
    for (std::int64_t reach = 1; reach < size; ++reach) {
      const double along = static_cast<double>(reach) * step;
      if (along * along >= highest) {
        break;
      }
#pragma GCC unroll 1
      for (std::int64_t lane = 0; lane < group_px; ++lane) {
        const double nearer =
            std::min(heights[first + lane - reach], heights[first + lane + reach]);
        least[lane] = std::min(least[lane], nearer + along * along);
      }
    }
    std::copy_n(least.begin(), count, part.begin() + first);
  }
}

}  // namespace

void LowerEnvelope::transform(std::span<double> line, double step) {
  // Nothing behind a zero is nearer than that zero.
  const auto is_positive = [](double value) { return value > 0; };
  auto begin = std::ranges::find_if(line, is_positive);
  while (begin != line.end()) {
    const auto end = std::find(begin, line.end(), 0.0);
    transform_between_zeros(
        {begin == line.begin() ? begin : begin - 1, end == line.end() ? end : end + 1}, step);
    begin = std::find_if(end, line.end(), is_positive);
  }
}

void LowerEnvelope::transform_between_zeros(std::span<double> part, double step) {
  if (std::ssize(part) <= most_searched_px) {
    transform_by_search(part, step);
    return;
  }
  if (parabolas_.size() < part.size()) {
    parabolas_ = std::vector<Parabola>(part.size());
  }
  const double step_squared = step * step;
  std::size_t count = 0;
  for (std::size_t index = 0; index < part.size(); ++index) {
    if (std::isinf(part[index])) {
      continue;
    }
    Parabola next{static_cast<double>(index), part[index], -HUGE_VAL};
    for (; count > 0; --count) {
      const Parabola& last = parabolas_[count - 1];
      const double gap = next.position - last.position;
      next.start = last.position + (gap + (next.height - last.height) / (gap * step_squared)) / 2;
      if (next.start > last.start) {
        break;
      }
    }
    parabolas_[count++] = next;
  }

  for (std::size_t index = 0, lowest = 0; index < part.size() && count > 0; ++index) {
    const auto position = static_cast<double>(index);
    while (lowest + 1 < count && parabolas_[lowest + 1].start < position) {
      ++lowest;
    }
    const double along = (position - parabolas_[lowest].position) * step;
    part[index] = parabolas_[lowest].height + along * along;
  }
}

}  // namespace millrace::objects
