#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/dataset.hpp"
#include "objects/measurements.hpp"

namespace millrace::formats::tables {

/// The columns of a table, and the planes that each of its rows covers.
class Columns {
 public:
  /// With `joins_slices`, a label is one object through all the slices of a time point.
  Columns(Stack stack, bool joins_slices);

  /// Where a plane of the file lies, in the terms of ObjectTable::add().
  struct Place {
    std::int64_t group = 0;
    std::int64_t z = 0;
  };
  Place place_of(std::int64_t plane) const;

  const std::vector<std::string>& names() const { return names_; }
  /// A number for each name. It is NaN where the object has none.
  std::vector<double> row_of(const objects::MeasuredObject& object);

  /// These two describe the first plane of an object's group.
  const ImageInfo& info_of(const objects::ObjectKey& key) const;
  PlanePosition position_of(const objects::ObjectKey& key) const;

 private:
  struct Column {
    std::string name;
    std::function<double(const objects::MeasuredObject&)> value_of;
  };

  /// The index in Stack::groups of a plane.
  std::size_t series_of(std::int64_t plane) const;
  std::vector<Column> columns_of(std::size_t series) const;
  void add_plane_columns(std::size_t series, std::vector<Column>& columns) const;
  static void add_shape_columns(bool has_depth, std::vector<Column>& columns);
  static void add_unit_columns(const Metadata& metadata, const Axis& depth,
                               std::vector<Column>& columns);
  static void add_intensity_columns(const ImageInfo& info, std::vector<Column>& columns);

  Stack stack_;
  bool joins_slices_;
  std::vector<std::int64_t> first_planes_;  ///< For each series, with one more for the end.
  std::vector<std::string> names_;          ///< The columns of all series.
  /// The columns of the latest row's series, each with its index in `names_`.
  std::vector<std::pair<std::size_t, Column>> current_;
  std::size_t current_series_ = SIZE_MAX;
};

}  // namespace millrace::formats::tables
