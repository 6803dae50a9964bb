#include "core/planes.hpp"

#include <algorithm>
#include <utility>

#include "core/units.hpp"

namespace millrace {

std::optional<double> Axis::step_um() const {
  const std::optional<double> unit_um = length_of_unit(unit);
  return step && unit_um ? std::optional(*step * *unit_um) : std::nullopt;
}

Axis PlaneSeries::axis(char name) const {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return found != axes.end() ? *found : Axis{name, axes.empty() && name == 'Z' ? count : 1};
}

std::int64_t PlaneSeries::stride_of(char name) const {
  const bool is_z_slower = axes.size() == 2 && axes.front().name == 'Z';
  const char faster = is_z_slower ? 'T' : 'Z';
  return name == faster ? 1 : axis(faster).size;
}

std::int64_t PlaneSeries::index_of(PlanePosition position) const {
  const auto offset = [&](char name) {
    return std::min(position.along(name), axis(name).size - 1) * stride_of(name);
  };
  return offset('T') + offset('Z');
}

PlanePosition PlaneSeries::position_of(std::int64_t index, std::size_t series) const {
  const auto along = [&](char name) { return index / stride_of(name) % axis(name).size; };
  return {series, along('T'), along('Z')};
}

PlaneSeries PlaneSeries::with(const Axis& changed) const {
  const Axis before = axis(changed.name);
  PlaneSeries result{count / before.size * changed.size, axes};
  if (changed == before || axes.empty()) {
    return result;
  }
  const auto place = std::ranges::find(result.axes, changed.name, &Axis::name);
  if (place == result.axes.end()) {
    result.axes.insert(changed.name == 'T' ? result.axes.begin() : place, changed);
  } else {
    *place = changed;
  }
  std::erase_if(result.axes, [](const Axis& each) { return each.size == 1; });
  return result;
}

PlaneNumbering::PlaneNumbering(Planes planes)
    : planes_(std::move(planes)), series_(planes_.all_series()) {
  std::int64_t first = 0;
  for (const PlaneSeries& each : series_) {
    firsts_.push_back(std::exchange(first, first + each.count));
  }
}

PlanePosition PlaneNumbering::position_of(std::int64_t number) const {
  const std::size_t series = std::ranges::upper_bound(firsts_, number) - firsts_.begin() - 1;
  return series_[series].position_of(number - firsts_[series], series);
}

}  // namespace millrace
