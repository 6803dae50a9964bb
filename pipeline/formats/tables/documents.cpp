#include "formats/tables/documents.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/gdal/georeferencing.hpp"

namespace millrace::formats::tables {
namespace {

/// Appends text to a file, through a buffer.
class TextFile {
 public:
  explicit TextFile(storage::OutputFile& output) : output_(output) {}

  TextFile& operator<<(std::string_view text) {
    buffer_.append(text);
    if (buffer_.size() >= 256 * kib) {
      flush();
    }
    return *this;
  }

  /// Writes the fewest digits that give the same double back.
  TextFile& operator<<(double number) {
    if (std::abs(number) < 1e15 && number == std::floor(number)) {
      buffer_.append(std::string_view(fmt::format_int(static_cast<std::int64_t>(number)).c_str()));
    } else {
      fmt::format_to(fmt::appender(buffer_), FMT_COMPILE("{}"), number);
    }
    return *this;
  }

  void flush() {
    output_.file().write(size_bytes_, std::as_bytes(std::span(buffer_.data(), buffer_.size())));
    output_.note_written(std::ssize(buffer_));
    size_bytes_ += std::ssize(buffer_);
    buffer_.clear();
  }

 private:
  storage::OutputFile& output_;
  fmt::memory_buffer buffer_;
  std::int64_t size_bytes_ = 0;
};

/// A band's name never starts a column's, so no spreadsheet takes it for a formula. Quotes keep any
/// program's separator from starting a cell within it.
std::string csv_field(const std::string& name) {
  const auto is_plain = [](char letter) {
    return letter == '_' || std::isalnum(letter, std::locale::classic());
  };
  if (std::ranges::all_of(name, is_plain)) {
    return name;
  }
  std::string quoted = "\"";
  for (const char letter : name) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

void write_polygon(const objects::Polygon& polygon, const Affine& to_map, TextFile& text) {
  // GeoJSON's outer rings have a positive area.
  const bool is_mirrored = to_map.determinant() < 0;
  for (const std::vector<objects::Corner>& ring : polygon) {
    text << (&ring == polygon.data() ? "[[" : ",[");
    for (std::size_t nth = 0; nth <= ring.size(); ++nth) {
      const objects::Corner corner = ring[(is_mirrored ? ring.size() - nth : nth) % ring.size()];
      const Point point = to_map({static_cast<double>(corner.x), static_cast<double>(corner.y)});
      text << (nth == 0 ? "[" : ",[") << point.x << "," << point.y << "]";
    }
    text << "]";
  }
  text << "]";
}

void write_geometry(const objects::MeasuredObject& object, const Columns& columns, TextFile& text) {
  const std::optional<Affine>& to_map =
      columns.info_of(object.key).metadata.georeferencing.transform;
  const bool is_single = object.outline.size() == 1;
  text << (is_single ? R"({"type":"Polygon","coordinates":)"
                     : R"({"type":"MultiPolygon","coordinates":[)");
  for (const objects::Polygon& polygon : object.outline) {
    text << (&polygon == object.outline.data() ? "" : ",");
    write_polygon(polygon, to_map.value_or(Affine{}), text);
  }
  text << (is_single ? "" : "]");
  // QuPath puts an outline on the plane that this member names.
  if (const PlanePosition position = columns.position_of(object.key); position.z + position.t > 0) {
    text << fmt::format(R"(,"plane":{{"c":-1,"z":{},"t":{}}})", position.z, position.t);
  }
  text << "}";
}

}  // namespace

void write_csv(objects::ObjectTable& table, Columns& columns, const objects::Workspace& workspace,
               storage::OutputFile& output) {
  TextFile text(output);
  for (const std::string& name : columns.names()) {
    text << csv_field(name) << (&name == &columns.names().back() ? "\n" : ",");
  }
  table.for_each(workspace, [&](const objects::MeasuredObject& object) {
    const std::vector<double> row = columns.row_of(object);
    for (const double& value : row) {
      if (!std::isnan(value)) {
        text << value;
      }
      text << (&value == &row.back() ? "\n" : ",");
    }
  });
  text.flush();
}

std::string geojson_crs_name(const Georeferencing& ground) {
  if (!ground.transform || !ground.has_crs()) {
    return "";
  }
  if (const std::optional<int> code = ground.epsg()) {
    constexpr int wgs_84 = 4326;
    return code == wgs_84 ? "urn:ogc:def:crs:OGC:1.3:CRS84"
                          : fmt::format("urn:ogc:def:crs:EPSG::{}", *code);
  }
  gdal::require("naming a CRS that has no EPSG code");
  const gdal::OwnedCrs crs = gdal::crs_of(ground);
  return crs == nullptr ? "" : gdal::wkt_of(crs.get());
}

void write_geojson(objects::ObjectTable& table, Columns& columns, const std::string& crs_name,
                   const objects::Workspace& workspace, storage::OutputFile& output) {
  std::vector<std::string> keys;
  for (const std::string& name : columns.names()) {
    keys.push_back(fmt::format("{}{}:", keys.empty() ? "" : ",", json_string(name)));
  }
  TextFile text(output);
  text << R"({"type":"FeatureCollection",)";
  if (!crs_name.empty()) {
    text << R"("crs":{"type":"name","properties":{"name":)" << json_string(crs_name) << "}},";
  }
  text << R"("features":[)";
  std::string_view separator = "\n";
  table.for_each(workspace, [&](const objects::MeasuredObject& object) {
    text << std::exchange(separator, ",\n") << R"({"type":"Feature","properties":{)";
    const std::vector<double> row = columns.row_of(object);
    for (std::size_t index = 0; index < row.size(); ++index) {
      if (std::isfinite(row[index])) {
        text << keys[index] << row[index];
      } else {
        text << keys[index] << "null";
      }
    }
    text << R"(},"geometry":)";
    write_geometry(object, columns, text);
    text << "}";
  });
  text << "\n]}\n";
  text.flush();
}

}  // namespace millrace::formats::tables
