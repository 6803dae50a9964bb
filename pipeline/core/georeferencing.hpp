#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// Where pixels lie on the ground. In an image, 0,0 is the top left corner of the first pixel and
// 0.5,0.5 its centre, whichever of the two the file counts from.
namespace millrace {

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

/// Takes a column and a row to `origin + column * across + row * down`.
struct Affine {
  Point origin;
  Point across{1, 0};
  Point down{0, 1};

  Point operator()(Point at) const;
  /// The map that applies `first`, then this.
  Affine after(const Affine& first) const;
  /// Not finite if this map has none.
  Affine inverse() const;

  bool operator==(const Affine&) const = default;
};

/// For people: "origin 500000, 4100000 and pixels of 10 by -10".
std::string describe_grid(const Affine& transform);

struct ControlPoint {
  Point pixel;
  Point ground;
  double elevation = 0;

  bool operator==(const ControlPoint&) const = default;
};

/// A camera's rational polynomials, from the ground to the image.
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
  std::array<double, 2> errors_m{};        ///< Bias and random.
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
constexpr std::uint16_t projected_crs = 3072;
constexpr std::uint16_t first_vertical = 4096;
}  // namespace geo_key

using GeoKeyValue = std::variant<std::vector<std::uint16_t>, std::vector<double>, std::string>;

struct Georeferencing {
  std::map<std::uint16_t, GeoKeyValue> keys;  ///< GeoTIFF's, which state the CRS.
  std::uint16_t keys_minor_revision = 0;
  std::optional<Affine> transform;  ///< From the image to the CRS.
  /// With a vertical CRS, a sample stands for the elevation `z_origin + sample * z_scale`.
  double z_origin = 0;
  double z_scale = 0;
  std::vector<ControlPoint> control_points;
  std::optional<Rpc> rpc;

  bool empty() const { return keys.empty() && !transform && control_points.empty() && !rpc; }
  /// The key's value, if that is one code.
  std::optional<std::uint16_t> code(std::uint16_t key) const;
  /// The horizontal CRS, unless the keys spell one out.
  std::optional<int> epsg() const;
  /// For people: "EPSG:32618", or the file's own words. Empty if there are no keys.
  std::string crs_name() const;
  /// Follows the pixels to a new image. `to_old` takes places in that to places in the present
  /// one. If there is an RPC, it must keep or exchange the axes.
  void remap(const Affine& to_old);

  bool operator==(const Georeferencing&) const = default;
};

}  // namespace millrace
