#include "formats/tables/columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "core/units.hpp"

namespace millrace::formats::tables {
namespace {

using objects::Intensity;
using objects::MeasuredObject;
using objects::Spread;

constexpr std::array<std::pair<const char*, Spread MeasuredObject::*>, 3> spatial_axes{
    {{"x", &MeasuredObject::x}, {"y", &MeasuredObject::y}, {"z", &MeasuredObject::z}}};

PlaneSeries planes_of(const PlaneGroup& group) {
  return {group.planes, group.axes};
}

/// The bands' names if they tell all the bands apart, and otherwise their indices.
std::vector<std::string> intensity_names(const ImageInfo& info) {
  std::vector<std::string> names;
  for (std::size_t band = 1; band < info.metadata.bands.size(); ++band) {
    const std::string& name = info.metadata.bands[band].name;
    names.push_back(name.empty() ? std::to_string(band - 1) : name);
  }
  if (std::ssize(std::set(names.begin(), names.end())) != info.bands - 1) {
    names.clear();
    for (int band = 1; band < info.bands; ++band) {
      names.push_back(std::to_string(band - 1));
    }
  }
  return names;
}

}  // namespace

Columns::Columns(Stack stack, bool joins_slices)
    : stack_(std::move(stack)), joins_slices_(joins_slices), first_planes_{0} {
  for (const PlaneGroup& group : stack_.groups) {
    first_planes_.push_back(first_planes_.back() + group.planes);
  }
  std::set<std::string> known;
  for (std::size_t series = 0; series < stack_.groups.size(); ++series) {
    for (const Column& column : columns_of(series)) {
      if (known.insert(column.name).second) {
        names_.push_back(column.name);
      }
    }
  }
}

std::size_t Columns::series_of(std::int64_t plane) const {
  return std::ranges::upper_bound(first_planes_, plane) - first_planes_.begin() - 1;
}

Columns::Place Columns::place_of(std::int64_t plane) const {
  const PlaneSeries planes = planes_of(stack_.groups[series_of(plane)]);
  if (!joins_slices_ || planes.axes.empty()) {
    return {plane};
  }
  const std::int64_t z = position_of({plane}).z;
  return {plane - z * planes.stride_of('Z'), z};
}

const ImageInfo& Columns::info_of(const objects::ObjectKey& key) const {
  return stack_.groups[series_of(key.group)].info;
}

PlanePosition Columns::position_of(const objects::ObjectKey& key) const {
  const std::size_t series = series_of(key.group);
  return planes_of(stack_.groups[series]).position_of(key.group - first_planes_[series], series);
}

std::vector<double> Columns::row_of(const MeasuredObject& object) {
  if (const std::size_t series = series_of(object.key.group); series != current_series_) {
    current_series_ = series;
    current_.clear();
    for (Column& column : columns_of(series)) {
      const std::size_t index = std::ranges::find(names_, column.name) - names_.begin();
      current_.emplace_back(index, std::move(column));
    }
  }
  std::vector<double> row(names_.size(), NAN);
  for (const auto& [index, column] : current_) {
    row[index] = column.value_of(object);
  }
  return row;
}

std::vector<Columns::Column> Columns::columns_of(std::size_t series) const {
  const PlaneGroup& group = stack_.groups[series];
  const Axis depth = joins_slices_ && !group.axes.empty() ? planes_of(group).axis('Z') : Axis{};
  std::vector<Column> columns;
  add_plane_columns(series, columns);
  add_shape_columns(depth.size > 1, columns);
  add_unit_columns(group.info.metadata, depth, columns);
  add_intensity_columns(group.info, columns);
  return columns;
}

void Columns::add_plane_columns(std::size_t series, std::vector<Column>& columns) const {
  const PlaneGroup& group = stack_.groups[series];
  if (group.axes.empty() && first_planes_.back() > 1) {
    columns.push_back({"page", [](const MeasuredObject& object) { return object.key.group; }});
  } else if (stack_.groups.size() > 1) {
    columns.push_back({"series", [series](const MeasuredObject&) { return series; }});
  }
  for (const Axis& axis : group.axes) {
    if (axis.size > 1 && (axis.name == 'T' || !joins_slices_)) {
      columns.push_back(
          {axis.name == 'T' ? "t" : "z", [this, name = axis.name](const MeasuredObject& object) {
             return position_of(object.key).along(name);
           }});
    }
  }
}

void Columns::add_shape_columns(bool has_depth, std::vector<Column>& columns) {
  columns.push_back({"label", [](const MeasuredObject& object) { return object.key.label; }});
  columns.push_back({"area", [](const MeasuredObject& object) { return object.area_px; }});
  const auto add_for_each_axis = [&](const std::string& prefix, auto Spread::* member) {
    for (const auto& [name, axis] : std::span(spatial_axes).first(has_depth ? 3 : 2)) {
      columns.push_back({prefix + name, [member, spread = axis](const MeasuredObject& object) {
                           return object.*spread.*member;
                         }});
    }
  };
  add_for_each_axis("centroid_", &Spread::mean);
  add_for_each_axis("min_", &Spread::least);
  add_for_each_axis("max_", &Spread::greatest);
}

void Columns::add_unit_columns(const Metadata& metadata, const Axis& depth,
                               std::vector<Column>& columns) {
  const auto add_area = [&](std::string name, double per_px) {
    columns.push_back({std::move(name), [per_px](const MeasuredObject& object) {
                         return static_cast<double>(object.area_px) * per_px;
                       }});
  };
  if (const std::optional<Affine>& transform = metadata.georeferencing.transform) {
    if (depth.size == 1 && !metadata.georeferencing.is_geographic()) {
      add_area("map_area", std::abs(transform->determinant()));
    }
    for (const auto& [name, member] : {std::pair("map_x", &Point::x), {"map_y", &Point::y}}) {
      columns.push_back({name, [to_map = *transform, axis = member](const MeasuredObject& object) {
                           return to_map({object.x.mean + 0.5, object.y.mean + 0.5}).*axis;
                         }});
    }
    return;
  }
  if (!metadata.pixel_size) {
    return;
  }
  std::vector steps_um{metadata.pixel_size->width_um, metadata.pixel_size->height_um};
  if (depth.size == 1) {
    add_area("area_um2", steps_um[0] * steps_um[1]);
  } else if (const std::optional<double> step_um = depth.step_um()) {
    steps_um.push_back(*step_um);
    add_area("volume_um3", steps_um[0] * steps_um[1] * steps_um[2]);
  }
  for (std::size_t index = 0; index < steps_um.size(); ++index) {
    columns.push_back({fmt::format("centroid_{}_um", spatial_axes[index].first),
                       [index, step_um = steps_um[index]](const MeasuredObject& object) {
                         return (object.*spatial_axes[index].second).mean * step_um;
                       }});
  }
}

void Columns::add_intensity_columns(const ImageInfo& info, std::vector<Column>& columns) {
  constexpr std::array<std::pair<const char*, double Intensity::*>, 5> statistics{
      {{"mean", &Intensity::mean},
       {"std", &Intensity::deviation},
       {"min", &Intensity::minimum},
       {"max", &Intensity::maximum},
       {"sum", &Intensity::sum}}};
  const std::vector<std::string> names = intensity_names(info);
  // A band called x must not give a second min_x.
  const auto is_axis = [](const std::string& name) {
    return name == "x" || name == "y" || name == "z";
  };
  for (std::size_t band = 0; band < names.size(); ++band) {
    const std::string suffix = (is_axis(names[band]) ? "_band_" : "_") + names[band];
    for (const auto& [name, member] : statistics) {
      columns.push_back({name + (names.size() > 1 ? suffix : ""),
                         [band, statistic = member](const MeasuredObject& object) {
                           return object.intensities[band].*statistic;
                         }});
    }
  }
}

}  // namespace millrace::formats::tables
