#include "geo/reprojection.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <vector>

#include "core/error.hpp"
#include "formats/gdal/georeferencing.hpp"
#include "geo/crs.hpp"

namespace millrace::geo {
namespace {

namespace gdal = formats::gdal;

/// Heights are never shifted, and PROJ would look for the grids of a vertical CRS in vain.
Georeferencing without_heights(Georeferencing ground) {
  ground.keys.erase(ground.keys.lower_bound(geo_key::first_vertical), ground.keys.end());
  return ground;
}

/// Whether a map rightly goes on beyond the antimeridian, as the cylindrical ones do.
bool repeats_the_world(OGRSpatialReferenceH crs) {
  const std::string definition = gdal::proj_string_of(crs);
  return gdal::api().OSRIsGeographic(crs) != 0 ||
         std::ranges::any_of(std::array{"merc", "webmerc", "eqc", "cea", "mill", "gall"},
                             [&](const char* name) {
                               return definition.starts_with(fmt::format("+proj={} ", name));
                             });
}

bool is_in_degrees(const Georeferencing& ground) {
  constexpr std::uint16_t degree = 9102;
  return ground.is_geographic() && ground.code(geo_key::angular_unit).value_or(degree) == degree;
}

}  // namespace

Extent MapGrid::extent() const {
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  const std::array corners{transform({0, 0}), transform({width, 0}), transform({0, height}),
                           transform({width, height})};
  const auto [west, east] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [south, north] = std::ranges::minmax(corners, {}, &Point::y);
  return {west.x, south.y, east.x, north.y};
}

/// GDAL's transformer, which is the one that gdalwarp uses.
class Reprojection::Transformer {
 public:
  Transformer(const Georeferencing& image, Size size, const Georeferencing& map)
      : dataset_(gdal::dataset_with(without_heights(image), size)), size_(size) {
    const gdal::ErrorTrap errors;
    std::vector<std::string> options;
    if (const gdal::OwnedCrs crs = gdal::crs_of(without_heights(map))) {
      options.push_back("DST_SRS=" + gdal::wkt_of(crs.get()));
      checks_round_trip_ = image.transform && !repeats_the_world(crs.get());
    }
    // GDAL 3.6 takes a list that is not const, and does not change it.
    handle_ = gdal::api().GDALCreateGenImgProjTransformer2(
        dataset_.get(), nullptr, const_cast<char**>(gdal::list_of(options).data()));
    if (handle_ == nullptr) {
      fail(ErrorKind::job, "there is no way from the image's coordinates{} to {}: {}",
           image.has_crs() ? " in " + image.crs_name() : "",
           map.has_crs() ? map.crs_name() : "a map", errors.message());
    }
  }
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;
  ~Transformer() { gdal::api().GDALDestroyGenImgProjTransformer(handle_); }

  void to_image(std::span<Point> points) {
    std::vector<Point> in_image(points.begin(), points.end());
    transform(in_image, true);
    if (checks_round_trip_) {
      remove_ghosts(points, in_image);
    }
    std::ranges::copy(in_image, points.begin());
  }

  void to_map(std::span<Point> points) { transform(points, false); }

  MapGrid suggested_grid() {
    const std::scoped_lock lock(mutex_);
    const gdal::ErrorTrap errors;
    std::array<double, 6> geotransform{};
    std::array<double, 4> extent{};
    int width = 0;
    int height = 0;
    if (gdal::api().GDALSuggestedWarpOutput2(dataset_.get(), gdal::api().GDALGenImgProjTransform,
                                             handle_, geotransform.data(), &width, &height,
                                             extent.data(), 0) != CE_None) {
      fail(ErrorKind::job, "the image has no place in that CRS; give bounds and a resolution: {}",
           errors.message());
    }
    return {{width, height}, Affine::of_geotransform(geotransform)};
  }

 private:
  void transform(std::span<Point> points, bool is_to_image) {
    std::vector<double> x(points.size());
    std::vector<double> y(points.size());
    std::vector<double> z(points.size());
    std::vector<int> has_result(points.size());
    std::ranges::transform(points, x.begin(), &Point::x);
    std::ranges::transform(points, y.begin(), &Point::y);
    if (!points.empty()) {
      const std::scoped_lock lock(mutex_);
      const gdal::ErrorTrap quiet;
      gdal::api().GDALGenImgProjTransform(handle_, int{is_to_image},
                                          static_cast<int>(points.size()), x.data(), y.data(),
                                          z.data(), has_result.data());
    }
    for (std::size_t index = 0; index < points.size(); ++index) {
      const bool is_valid = has_result[index] != 0 && std::isfinite(x[index] + y[index]);
      points[index] = is_valid ? Point{x[index], y[index]} : Point{NAN, NAN};
    }
  }

  /// Beyond the outline of a map such as the sinusoidal, PROJ gives the places of the world's other
  /// side. Those do not lead back to where they came from.
  void remove_ghosts(std::span<const Point> on_map, std::span<Point> in_image) {
    constexpr double largest_drift = 1000;
    std::vector<std::size_t> inside;
    std::vector<Point> back;
    for (std::size_t index = 0; index < in_image.size(); ++index) {
      const auto [x, y] = in_image[index];
      if (x >= 0 && y >= 0 && x <= static_cast<double>(size_.width) &&
          y <= static_cast<double>(size_.height)) {
        inside.push_back(index);
        back.push_back(in_image[index]);
      }
    }
    transform(back, false);
    for (std::size_t nth = 0; nth < inside.size(); ++nth) {
      const Point start = on_map[inside[nth]];
      if (std::hypot(back[nth].x - start.x, back[nth].y - start.y) > largest_drift) {
        in_image[inside[nth]] = {NAN, NAN};
      }
    }
  }

  gdal::OwnedDataset dataset_;
  Size size_;
  bool checks_round_trip_ = false;
  void* handle_ = nullptr;
  std::mutex mutex_;
};

Reprojection::Reprojection(const Georeferencing& image, Size size, const Georeferencing& map)
    : image_(image), size_(size) {
  if (!image.places_pixels()) {
    fail(ErrorKind::job,
         "the image has no transform, control points or RPC; give the input a transform");
  }
  if (image.transform && !std::isnormal(image.transform->determinant())) {
    fail(ErrorKind::job, "the image's pixels have no area: it has {}; give the input a transform",
         describe_grid(*image.transform));
  }
  const bool has_only_rpc = !image.transform && image.control_points.empty();
  if (map.has_crs() && !image.has_crs() && !has_only_rpc) {
    fail(ErrorKind::job, "the image has no CRS to convert from; give the input a crs");
  }
  map_.set_crs(map.has_crs() ? map : image);
  if (has_only_rpc && !map.has_crs()) {
    map_ = parse_crs("EPSG:4326");
  }
  if (!image.transform || !has_same_crs(image, map_)) {
    gdal::require("reprojecting");
    transformer_ = std::make_unique<Transformer>(image, size, map_);
  }
}

Reprojection::~Reprojection() = default;

void Reprojection::to_image(std::span<Point> points) const {
  if (transformer_) {
    transformer_->to_image(points);
    return;
  }
  const Affine& transform = image_.transform.value();
  const Extent extent = MapGrid{size_, transform}.extent();
  const double middle = (extent.west + extent.east) / 2;
  const bool wraps = is_in_degrees(image_);
  const Affine to_pixels = transform.inverse();
  for (Point& point : points) {
    const bool is_beyond = point.x < extent.west || point.x > extent.east;
    point.x -= wraps && is_beyond ? 360 * std::round((point.x - middle) / 360) : 0;
    point = to_pixels(point);
  }
}

void Reprojection::to_map(std::span<Point> points) const {
  if (transformer_) {
    transformer_->to_map(points);
  } else {
    std::ranges::transform(points, points.begin(), image_.transform.value());
  }
}

MapGrid Reprojection::default_grid() const {
  if (transformer_) {
    return transformer_->suggested_grid();
  }
  const MapGrid own{size_, image_.transform.value()};
  const auto& [origin, across, down] = own.transform;
  const auto [west, south, east, north] = own.extent();
  if (across.y == 0 && down.x == 0) {
    return {size_, {{west, north}, {std::abs(across.x), 0}, {0, -std::abs(down.y)}}};
  }
  const double pixel = std::sqrt(std::abs(own.transform.determinant()));
  const auto count = [&](double length) { return std::max(std::llround(length / pixel), 1LL); };
  return {{count(east - west), count(north - south)}, {{west, north}, {pixel, 0}, {0, -pixel}}};
}

}  // namespace millrace::geo
