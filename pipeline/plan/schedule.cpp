#include "plan/schedule.hpp"

#include <algorithm>

namespace millrace::plan {

Visit Walk::visit(std::int64_t step, const Rect& region) const {
  const Rect cells = chunks.span(region);
  const std::int64_t band = (cells.x + step / cells.height) / swath_columns;
  const Rect in_band =
      intersection(cells, {band * swath_columns, cells.y, swath_columns, cells.height});
  const std::int64_t step_in_band = step - (in_band.x - cells.x) * cells.height;
  const std::int64_t row = in_band.y + step_in_band / in_band.width;
  const std::int64_t column = in_band.x + step_in_band % in_band.width;
  const std::int64_t index = row * chunks.columns() + column;

  Visit visit{intersection(chunks.rect(index), region)};
  if (column + 1 < in_band.right()) {
    visit.right = intersection(chunks.rect(index + 1), region);
  }
  if (row + 1 < in_band.bottom()) {
    visit.below = intersection(chunks.rect(index + chunks.columns()), region);
  }
  return visit;
}

std::int64_t Schedule::largest_buffer_bytes() const {
  std::int64_t largest = buffers.largest_bytes();
  for (const DeflatedWrite& each : deflated) {
    largest = std::max({largest, each.samples_bytes, std::ranges::max(each.buffers.scratch)});
  }
  for (const Launching& each : launchings) {
    largest = std::max({largest, each.arena_bytes, each.counter_bytes});
  }
  return largest;
}

const DeflatedWrite* Schedule::find_deflated(std::size_t write) const {
  const auto found = std::ranges::find(deflated, write, &DeflatedWrite::write);
  return found == deflated.end() ? nullptr : &*found;
}

}  // namespace millrace::plan
