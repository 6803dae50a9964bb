#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// Georeferencing says where pixels lie on the ground. In image coordinates, (0, 0) is the top left
// corner of the first pixel and (0.5, 0.5) is its centre, whichever convention the file uses.
namespace millrace {

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

/// An affine map, which takes a column and a row to `origin + column * across + row * down`.
struct Affine {
  Point origin;
  Point across{1, 0};
  Point down{0, 1};

  /// A geotransform is GDAL's list: x origin, across and down, and then y origin, across and down.
  static Affine of_geotransform(const std::array<double, 6>& terms) {
    return {{terms[0], terms[3]}, {terms[1], terms[4]}, {terms[2], terms[5]}};
  }
  std::array<double, 6> geotransform() const {
    return {origin.x, across.x, down.x, origin.y, across.y, down.y};
  }

  double determinant() const { return across.x * down.y - down.x * across.y; }
  Point operator()(Point at) const;
  /// Returns the composition that applies `first` and then this map.
  Affine after(const Affine& first) const;
  /// The result's coefficients are not finite if this map is singular.
  Affine inverse() const;

  bool operator==(const Affine&) const = default;
};

/// Formats a geotransform for messages: "origin 500000, 4100000 and pixels of 10 by -10".
std::string describe_grid(const Affine& transform);

struct ControlPoint {
  Point pixel;
  Point ground;
  double elevation = 0;

  bool operator==(const ControlPoint&) const = default;
};

/// Rational polynomial coefficients: a camera model that maps the ground to the image.
struct Rpc {
  /// A coordinate is `offset + scale * numerator / denominator`.
  struct Coordinate {
    double offset = 0;
    double scale = 1;
    std::array<double, 20> numerator{};
    std::array<double, 20> denominator{};

    bool operator==(const Coordinate&) const = default;
  };

  Coordinate column;
  Coordinate row;
  std::array<double, 2> errors_m{};        ///< The bias error and the random error.
  std::array<double, 3> ground_offsets{};  ///< Latitude, longitude and height.
  std::array<double, 3> ground_scales{};

  bool operator==(const Rpc&) const = default;
};

namespace geo_key {
constexpr std::uint16_t model_type = 1024;
constexpr std::uint16_t raster_type = 1025;
constexpr std::uint16_t citation = 1026;
constexpr std::uint16_t geographic_crs = 2048;
constexpr std::uint16_t geographic_citation = 2049;
constexpr std::uint16_t angular_unit = 2054;
constexpr std::uint16_t projected_crs = 3072;
constexpr std::uint16_t first_vertical = 4096;
}  // namespace geo_key

using GeoKeyValue = std::variant<std::vector<std::uint16_t>, std::vector<double>, std::string>;

struct Georeferencing {
  std::map<std::uint16_t, GeoKeyValue> keys;  ///< The GeoTIFF keys, which state the CRS.
  std::uint16_t keys_minor_revision = 0;
  /// The CRS, if it is one that keys cannot state. Only a sidecar can hold it.
  std::string wkt;
  std::optional<Affine> transform;  ///< Maps image coordinates to CRS coordinates.
  /// With a vertical CRS, a sample stands for the elevation `z_origin + sample * z_scale`.
  double z_origin = 0;
  double z_scale = 0;
  std::vector<ControlPoint> control_points;
  std::optional<Rpc> rpc;

  bool has_crs() const { return !keys.empty() || !wkt.empty(); }
  bool is_geographic() const;
  /// Whether pixels have coordinates, be they in an unknown CRS.
  bool places_pixels() const { return transform || !control_points.empty() || rpc; }
  bool empty() const { return !has_crs() && !places_pixels(); }
  /// Takes the CRS that `other` states. Pixels keep their coordinates.
  void set_crs(const Georeferencing& other);
  /// The value of `key`, if it is present and is a single integer code.
  std::optional<std::uint16_t> code(std::uint16_t key) const;
  /// The EPSG code of the horizontal CRS. Empty if the CRS is user-defined or missing.
  std::optional<int> epsg() const;
  /// Names the CRS for messages: "EPSG:32618", or the file's citation. Empty if there are no keys.
  std::string crs_name() const;
  /// Adjusts the georeferencing to a new image, whose coordinates `to_old` maps to the current
  /// image's. If there is an RPC, `to_old` must be axis-aligned, though it may transpose.
  void remap(const Affine& to_old);

  bool operator==(const Georeferencing&) const = default;
};

/// Returns the first key of the horizontal CRS for which the two state different values. A key that
/// only one states is ignored, since programs differ in which implied keys they write.
std::optional<std::uint16_t> differing_crs_key(const Georeferencing& a, const Georeferencing& b);

/// Whether the horizontal CRSs agree. One that is not stated agrees with any.
bool has_same_crs(const Georeferencing& a, const Georeferencing& b);

}  // namespace millrace
