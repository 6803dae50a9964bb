#include "plan/schedule.hpp"

#include <algorithm>

namespace millrace::plan {

Visit Walk::visit(std::int64_t step) const {
  const std::int64_t first_column = step / (band_columns * chunks.rows()) * band_columns;
  const std::int64_t columns = std::min(band_columns, chunks.columns() - first_column);
  const std::int64_t step_in_band = step - first_column * chunks.rows();
  const std::int64_t row = step_in_band / columns;
  const std::int64_t column = step_in_band % columns;
  const std::int64_t index = row * chunks.columns() + first_column + column;

  Visit visit{chunks.rect(index)};
  if (column + 1 < columns) {
    visit.right = chunks.rect(index + 1);
  }
  if (row + 1 < chunks.rows()) {
    visit.below = chunks.rect(index + chunks.columns());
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
