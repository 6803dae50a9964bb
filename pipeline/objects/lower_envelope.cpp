#include "objects/lower_envelope.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::objects {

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
  if (parabolas_.size() < part.size()) {
    parabolas_ = std::vector<Parabola>(part.size());
  }
  const double step_squared = step * step;
  std::size_t count = 0;
  for (std::size_t index = 0; index < part.size(); ++index) {
    if (std::isinf(part[index])) {
      continue;
    }
    Parabola next{static_cast<double>(index), part[index], -INFINITY};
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
