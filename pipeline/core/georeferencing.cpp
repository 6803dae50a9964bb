#include "core/georeferencing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace millrace {
namespace {

/// Returns the RPC coordinate that equals `shift + factor * coordinate`. Its scale stays positive,
/// as readers expect.
Rpc::Coordinate mapped_coordinate(Rpc::Coordinate coordinate, double factor, double shift) {
  coordinate.offset = shift + factor * coordinate.offset;
  coordinate.scale *= std::abs(factor);
  for (double& coefficient : coordinate.numerator) {
    coefficient *= std::copysign(1.0, factor);
  }
  return coordinate;
}

void remap_rpc(Rpc& rpc, const Affine& to_new) {
  const bool transposes = to_new.across.x == 0;
  const Rpc old = rpc;
  rpc.column = mapped_coordinate(transposes ? old.row : old.column, to_new.across.x + to_new.down.x,
                                 to_new.origin.x);
  rpc.row = mapped_coordinate(transposes ? old.column : old.row, to_new.across.y + to_new.down.y,
                              to_new.origin.y);
}

bool is_same_key_value(const GeoKeyValue& a, const GeoKeyValue& b) {
  const auto* these = std::get_if<std::vector<double>>(&a);
  const auto* those = std::get_if<std::vector<double>>(&b);
  if (these != nullptr && those != nullptr) {
    return std::ranges::equal(*these, *those, [](double x, double y) {
      return std::abs(x - y) <= 1e-9 * std::max(1.0, std::abs(x));
    });
  }
  // Text is only a citation, which each program words in its own way.
  return a == b || std::holds_alternative<std::string>(a);
}

}  // namespace

Point Affine::operator()(Point at) const {
  return {origin.x + at.x * across.x + at.y * down.x, origin.y + at.x * across.y + at.y * down.y};
}

Affine Affine::after(const Affine& first) const {
  const Affine linear{{}, across, down};
  return {(*this)(first.origin), linear(first.across), linear(first.down)};
}

Affine Affine::inverse() const {
  const double area = determinant();
  Affine result{{}, {down.y / area, -across.y / area}, {-down.x / area, across.x / area}};
  result.origin = result({-origin.x, -origin.y});
  return result;
}

std::string describe_grid(const Affine& transform) {
  const auto& [origin, across, down] = transform;
  std::string text = fmt::format("origin {:.12g}, {:.12g} and pixels of {:.12g} by {:.12g}",
                                 origin.x, origin.y, across.x, down.y);
  if (across.y != 0 || down.x != 0) {
    text += fmt::format(", turned by the terms {:.12g} and {:.12g}", down.x, across.y);
  }
  return text;
}

std::optional<std::uint16_t> Georeferencing::code(std::uint16_t key) const {
  const auto found = keys.find(key);
  const auto* codes =
      found == keys.end() ? nullptr : std::get_if<std::vector<std::uint16_t>>(&found->second);
  return codes != nullptr && codes->size() == 1 ? std::optional(codes->front()) : std::nullopt;
}

std::optional<int> Georeferencing::epsg() const {
  constexpr std::uint16_t projected_model = 1;
  constexpr std::uint16_t user_defined = 32767;
  const bool is_projected =
      code(geo_key::model_type) == projected_model || keys.contains(geo_key::projected_crs);
  const int crs = code(is_projected ? geo_key::projected_crs : geo_key::geographic_crs).value_or(0);
  return crs == 0 || crs == user_defined ? std::nullopt : std::optional(crs);
}

std::string Georeferencing::crs_name() const {
  if (const std::optional<int> number = epsg()) {
    return fmt::format("EPSG:{}", *number);
  }
  for (const std::uint16_t key : {geo_key::citation, geo_key::geographic_citation}) {
    if (keys.contains(key) && std::holds_alternative<std::string>(keys.at(key))) {
      return fmt::format("\"{}\"", std::get<std::string>(keys.at(key)));
    }
  }
  return has_crs() ? "a user-defined one" : "";
}

bool Georeferencing::is_geographic() const {
  constexpr std::uint16_t geographic_model = 2;
  if (const auto model = code(geo_key::model_type)) {
    return model == geographic_model;
  }
  return keys.contains(geo_key::geographic_crs) && !keys.contains(geo_key::projected_crs);
}

std::optional<std::uint16_t> differing_crs_key(const Georeferencing& a, const Georeferencing& b) {
  if (a.epsg() && a.epsg() == b.epsg()) {
    return std::nullopt;
  }
  for (const auto& [key, value] : a.keys) {
    const auto other = b.keys.find(key);
    if (key != geo_key::raster_type && key < geo_key::first_vertical && other != b.keys.end() &&
        !is_same_key_value(value, other->second)) {
      return key;
    }
  }
  return std::nullopt;
}

bool has_same_crs(const Georeferencing& a, const Georeferencing& b) {
  return !a.has_crs() || !b.has_crs() || (a.wkt == b.wkt && !differing_crs_key(a, b));
}

void Georeferencing::set_crs(const Georeferencing& other) {
  keys = other.keys;
  keys_minor_revision = other.keys_minor_revision;
  wkt = other.wkt;
}

void Georeferencing::remap(const Affine& to_old) {
  const Affine to_new = to_old.inverse();
  if (transform) {
    transform = transform->after(to_old);
  }
  for (ControlPoint& point : control_points) {
    point.pixel = to_new(point.pixel);
  }
  if (rpc) {
    remap_rpc(*rpc, to_new);
  }
}

}  // namespace millrace
