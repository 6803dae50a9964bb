#include "geo/features.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/sample_type.hpp"
#include "formats/gdal/georeferencing.hpp"
#include "formats/gdal/handle.hpp"
#include "geo/reprojection.hpp"

namespace millrace::geo {
namespace {

using formats::gdal::api;

/// A feature in the coordinates of its layer.
struct MapFeature {
  double number = 0;
  std::vector<Ring> outer_rings;
  std::vector<Ring> holes;
};

struct PolygonLayer {
  Georeferencing map;
  std::vector<MapFeature> features;
};

void add_polygons(OGRGeometryH geometry, MapFeature& feature) {
  const bool is_polygon = api().OGR_GT_Flatten(api().OGR_G_GetGeometryType(geometry)) == wkbPolygon;
  for (int index = 0; index < api().OGR_G_GetGeometryCount(geometry); ++index) {
    OGRGeometryH part = api().OGR_G_GetGeometryRef(geometry, index);
    if (!is_polygon) {
      add_polygons(part, feature);
      continue;
    }
    Ring& ring = (index == 0 ? feature.outer_rings : feature.holes).emplace_back();
    for (int point = 0; point < api().OGR_G_GetPointCount(part); ++point) {
      ring.push_back({api().OGR_G_GetX(part, point), api().OGR_G_GetY(part, point)});
    }
  }
}

/// The value of an attribute, which must be a uint32 or the text of one. `place` is the feature's
/// place in the file, from 1.
double label_in(OGRFeatureH feature, const std::string& attribute, const std::string& file,
                double place) {
  const int field = api().OGR_F_GetFieldIndex(feature, attribute.c_str());
  if (field < 0) {
    std::vector<std::string> names(api().OGR_F_GetFieldCount(feature));
    for (int index = 0; index < std::ssize(names); ++index) {
      names[index] = api().OGR_Fld_GetNameRef(api().OGR_F_GetFieldDefnRef(feature, index));
    }
    fail(ErrorKind::file, "{}: it has no attribute {:?}, only {}", file, attribute, names);
  }
  const std::string_view text = api().OGR_F_GetFieldAsString(feature, field);
  double number = NAN;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() ||
      !can_hold(SampleType::uint32, number)) {
    fail(ErrorKind::file,
         "{}: the attribute {:?} of feature {} is {:?}, but must be a whole number from 0 to {}",
         file, attribute, place, text, traits(SampleType::uint32).highest);
  }
  return number;
}

/// `count` counts the file's features so far.
PolygonLayer read_layer(OGRLayerH features, const std::string& attribute, const std::string& file,
                        double& count) {
  PolygonLayer layer;
  using OwnedFeature = std::unique_ptr<std::remove_pointer_t<OGRFeatureH>, void (*)(OGRFeatureH)>;
  using Geometry = std::unique_ptr<std::remove_pointer_t<OGRGeometryH>, void (*)(OGRGeometryH)>;
  while (const OwnedFeature feature{api().OGR_L_GetNextFeature(features), api().OGR_F_Destroy}) {
    ++count;
    MapFeature read;
    if (OGRGeometryH curved = api().OGR_F_GetGeometryRef(feature.get())) {
      const Geometry straight(api().OGR_G_GetLinearGeometry(curved, 0, nullptr),
                              api().OGR_G_DestroyGeometry);
      add_polygons(straight.get(), read);
    }
    if (!read.outer_rings.empty()) {
      read.number = attribute.empty() ? count : label_in(feature.get(), attribute, file, count);
      layer.features.push_back(std::move(read));
    }
  }
  if (OGRSpatialReferenceH crs = api().OGR_L_GetSpatialRef(features)) {
    layer.map = formats::gdal::stating_crs(crs);
  }
  return layer;
}

std::vector<PolygonLayer> read_layers(const storage::Location& location,
                                      const std::string& attribute) {
  auto address = formats::gdal::DatasetAddress::of(location, location.open());
  address.is_vector = true;
  if (location.sandbox() != nullptr) {
    address.drivers = {"GeoJSON", "GeoJSONSeq", "GPKG", "FlatGeobuf", "ESRI Shapefile"};
  }
  std::vector<PolygonLayer> layers;
  formats::gdal::Handle(std::move(address)).read([&](GDALDatasetH dataset) {
    double count = 0;
    for (int index = 0; index < api().GDALDatasetGetLayerCount(dataset); ++index) {
      layers.push_back(
          read_layer(api().GDALDatasetGetLayer(dataset, index), attribute, location.name(), count));
    }
    return CE_None;
  });
  std::erase_if(layers, [](const PolygonLayer& layer) { return layer.features.empty(); });
  if (layers.empty()) {
    fail(ErrorKind::file, "{}: it holds no polygon", location.name());
  }
  return layers;
}

/// Keeps the part of a ring on one side of a line, as Sutherland and Hodgman do.
Ring clipped(const Ring& ring, double Point::* axis, double limit, double side) {
  Ring kept;
  for (std::size_t index = 0; index < ring.size(); ++index) {
    const Point from = ring[index];
    const Point to = ring[(index + 1) % ring.size()];
    const bool starts_inside = side * (from.*axis - limit) >= 0;
    if (starts_inside) {
      kept.push_back(from);
    }
    if (starts_inside != (side * (to.*axis - limit) >= 0)) {
      const double share = (limit - from.*axis) / (to.*axis - from.*axis);
      kept.push_back({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)});
      kept.back().*axis = limit;
    }
  }
  return kept;
}

double signed_area(const Ring& ring) {
  double twice = 0;
  for (std::size_t index = 1; index + 1 < ring.size(); ++index) {
    twice += (ring[index].x - ring[0].x) * (ring[index + 1].y - ring[0].y) -
             (ring[index + 1].x - ring[0].x) * (ring[index].y - ring[0].y);
  }
  return twice / 2;
}

/// Gives an image that has no CRS that of `map`, if both are in degrees, so that longitudes wrap. A
/// NetCDF file often states none.
Georeferencing in_degrees_if_plausible(Georeferencing image, Size size, const Georeferencing& map) {
  if (image.transform && !image.has_crs() && map.is_geographic()) {
    const auto [west, south, east, north] = MapGrid{size, *image.transform}.extent();
    if (std::max(-west, east) < 365 && std::max(-south, north) < 95) {
      image.set_crs(map);
    }
  }
  return image;
}

/// Takes rings from a map into an image.
class RingProjector {
 public:
  RingProjector(const Georeferencing& image, Size size, const Georeferencing& map)
      : reprojection_(image, size, map), near_(reprojection_.default_grid().extent()) {
    const bool is_globe = reprojection_.map().is_geographic();
    const double margin = std::max(near_.east - near_.west, near_.north - near_.south) / 50;
    const double across =
        is_globe ? std::clamp((360 - (near_.east - near_.west)) / 2, 0.0, margin) : margin;
    near_ = {near_.west - across, near_.south - margin, near_.east + across, near_.north + margin};
    shifts_ = is_globe ? std::vector{-360.0, 0.0, 360.0} : std::vector{0.0};
  }

  /// Far from the image its projection may wrap around or fail, so the ring is first cut to size.
  void add(const Ring& ring, bool is_hole, std::vector<Ring>& rings) const {
    for (const double shift : shifts_) {
      Ring part = ring;
      std::ranges::for_each(part, [&](Point& point) { point.x += shift; });
      part = clipped(clipped(part, &Point::x, near_.west, 1), &Point::x, near_.east, -1);
      part =
          in_image(clipped(clipped(part, &Point::y, near_.south, 1), &Point::y, near_.north, -1));
      if ((signed_area(part) < 0) != is_hole) {
        std::ranges::reverse(part);
      }
      if (part.size() > 2) {
        rings.push_back(std::move(part));
      }
    }
  }

 private:
  struct Vertex {
    Point on_map;
    Point in_image;
  };

  Vertex vertex_at(Point on_map) const {
    Vertex vertex{on_map, on_map};
    reprojection_.to_image({&vertex.in_image, 1});
    return vertex;
  }

  /// A side is straight on the map, so it is halved until its parts are straight in the image.
  void add_side(const Vertex& from, const Vertex& to, int halvings_left, Ring& ring) const {
    constexpr double tolerance_px = 0.02;
    const auto middle_of = [](Point a, Point b) { return Point{(a.x + b.x) / 2, (a.y + b.y) / 2}; };
    const Vertex middle = vertex_at(middle_of(from.on_map, to.on_map));
    const Point guess = middle_of(from.in_image, to.in_image);
    if (halvings_left > 0 &&
        std::hypot(guess.x - middle.in_image.x, guess.y - middle.in_image.y) > tolerance_px) {
      add_side(from, middle, halvings_left - 1, ring);
      add_side(middle, to, halvings_left - 1, ring);
    } else if (!std::isnan(to.in_image.x)) {
      ring.push_back(to.in_image);
    }
  }

  Ring in_image(const Ring& on_map) const {
    constexpr int most_halvings = 14;
    Ring points = on_map;
    reprojection_.to_image(points);
    Ring ring;
    for (std::size_t from = 0; from < points.size(); ++from) {
      const std::size_t to = (from + 1) % points.size();
      add_side({on_map[from], points[from]}, {on_map[to], points[to]}, most_halvings, ring);
    }
    return ring;
  }

  Reprojection reprojection_;
  Extent near_;
  std::vector<double> shifts_;
};

}  // namespace

std::vector<Feature> read_features(const std::filesystem::path& path,
                                   std::shared_ptr<const PathSandbox> sandbox,
                                   const Georeferencing& image, Size size,
                                   const std::string& attribute) {
  formats::gdal::require(fmt::format("{}: a vector file", path.string()));
  const Georeferencing placed =
      image.places_pixels() ? image : Georeferencing{.transform = Affine{}};
  std::vector<Feature> features;
  for (const PolygonLayer& layer : read_layers({path, std::move(sandbox)}, attribute)) {
    const RingProjector projector(
        in_degrees_if_plausible(placed, size, image.transform ? layer.map : Georeferencing{}), size,
        placed.has_crs() || placed.rpc ? layer.map : Georeferencing{});
    for (const MapFeature& on_map : layer.features) {
      Feature& feature = features.emplace_back(Feature{on_map.number});
      for (const Ring& ring : on_map.outer_rings) {
        projector.add(ring, false, feature.rings);
      }
      for (const Ring& ring : on_map.holes) {
        projector.add(ring, true, feature.rings);
      }
    }
  }
  return features;
}

}  // namespace millrace::geo
