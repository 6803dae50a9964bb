#include "stages/terrain/ground.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "geo/crs.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

namespace unit_key {
constexpr std::uint16_t angular_size = 2055;
constexpr std::uint16_t semi_major_axis = 2057;
constexpr std::uint16_t semi_minor_axis = 2058;
constexpr std::uint16_t inverse_flattening = 2059;
constexpr std::uint16_t linear = 3076;
constexpr std::uint16_t linear_size = 3077;
constexpr std::uint16_t vertical = 4099;
}  // namespace unit_key

constexpr double foot_m = 0.3048;
constexpr double us_survey_foot_m = 1200.0 / 3937;

template <typename Key>
std::optional<double> unit_size(const std::map<Key, double>& sizes, const Key& unit) {
  const auto found = sizes.find(unit);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

/// Returns the key's value if it is a single positive number.
std::optional<double> positive_key(const Georeferencing& ground, std::uint16_t key) {
  const auto found = ground.keys.find(key);
  const auto* numbers =
      found == ground.keys.end() ? nullptr : std::get_if<std::vector<double>>(&found->second);
  const bool is_one = numbers != nullptr && numbers->size() == 1 &&
                      std::isnormal(numbers->front()) && numbers->front() > 0;
  return is_one ? std::optional(numbers->front()) : std::nullopt;
}

/// Returns the length in metres of the unit whose EPSG code the key holds.
std::optional<double> metres_by_key(const Georeferencing& ground, std::uint16_t key) {
  return unit_size<int>({{1025, 0.001},
                         {1033, 0.01},
                         {9001, 1},
                         {9002, foot_m},
                         {9003, us_survey_foot_m},
                         {9005, 0.3047972654},
                         {9014, 1.8288},
                         {9036, 1000},
                         {9096, 0.9144}},
                        ground.code(key).value_or(0));
}

std::optional<double> height_unit_m(const Metadata& metadata) {
  const std::string unit = metadata.bands.empty() ? "" : lower_case(metadata.bands.front().unit);
  if (const auto named = unit_size<std::string>({{"m", 1},
                                                 {"metre", 1},
                                                 {"metres", 1},
                                                 {"meter", 1},
                                                 {"meters", 1},
                                                 {"cm", 0.01},
                                                 {"mm", 0.001},
                                                 {"km", 1000},
                                                 {"ft", foot_m},
                                                 {"foot", foot_m},
                                                 {"feet", foot_m},
                                                 {"us survey foot", us_survey_foot_m}},
                                                unit)) {
    return named;
  }
  const Georeferencing& ground = metadata.georeferencing;
  if (const auto keyed = metres_by_key(ground, unit_key::vertical)) {
    return keyed;
  }
  // GeoTIFF 1.1 leaves the unit to the vertical CRS.
  const bool has_vertical_crs = ground.keys.contains(geo_key::first_vertical);
  return has_vertical_crs || !ground.wkt.empty() ? geo::units_of(ground).height_m : std::nullopt;
}

/// Returns the ellipsoid and angular unit that the keys state. The default is WGS 84 in degrees.
Ground::Globe globe_of(const Georeferencing& ground) {
  constexpr double degree = std::numbers::pi / 180;
  Ground::Globe globe{6378137, 1 / 298.257223563, degree};
  if (const auto radius_m = positive_key(ground, unit_key::semi_major_axis)) {
    const auto inverse = positive_key(ground, unit_key::inverse_flattening);
    const double polar_m = positive_key(ground, unit_key::semi_minor_axis).value_or(*radius_m);
    globe.radius_m = *radius_m;
    globe.flattening = inverse ? 1 / *inverse : 1 - polar_m / *radius_m;
  }
  globe.radians_per_unit =
      unit_size<int>({{9101, 1},
                      {9102, degree},
                      {9103, degree / 60},
                      {9104, degree / 3600},
                      {9105, degree * 0.9}},
                     ground.code(geo_key::angular_unit).value_or(0))
          .value_or(positive_key(ground, unit_key::angular_size).value_or(degree));
  return globe;
}

/// Adds the table of weights that kernels/terrain/terrain.cl describes. Unlike compiled arguments,
/// a table lets files with other pixel sizes share a program.
Operand add_gradient_weights(Context& context, GroundSteps steps) {
  constexpr std::int64_t weights_per_row = 4;
  const Table table{[steps = std::move(steps)](const Rect& rect, std::span<double> values) {
    // Horn's sums are 8 times the rise over one pixel.
    constexpr double share = 1.0 / 8;
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const Affine to_pixels = steps(rect.y + row).inverse();
      const std::array weights{share * to_pixels.across.x, share * to_pixels.across.y,
                               share * to_pixels.down.x, share * to_pixels.down.y};
      std::ranges::copy(weights, values.begin() + row * weights_per_row);
    }
  }};
  return {context.add_table({weights_per_row, context.input().info.size.height}, table),
          [](const Rect& result) { return Rect{0, result.y, weights_per_row, result.height}; }};
}

}  // namespace

Ground::Ground(graph::Context& context)
    : middle_column_(static_cast<double>(context.input().info.size.width) / 2) {
  const Metadata& metadata = context.input().info.metadata;
  const Georeferencing& ground = metadata.georeferencing;
  if (!ground.transform) {
    if (!ground.control_points.empty() || ground.rpc) {
      fail(ErrorKind::job,
           "the image has control points or an RPC, but no pixel size on the ground; put a warp "
           "stage first");
    }
    return;
  }
  transform_ = *ground.transform;
  if (!std::isnormal(transform_.determinant())) {
    fail(ErrorKind::file, "the image's pixels have no area: it has {}; give the input a transform",
         describe_grid(transform_));
  }

  const std::optional<double> height_m = height_unit_m(metadata);
  if (ground.is_geographic()) {
    globe_ = globe_of(ground);
    scale_ = 1 / height_m.value_or(1);
    return;
  }
  std::optional<double> length_m = metres_by_key(ground, unit_key::linear);
  length_m = length_m ? length_m : positive_key(ground, unit_key::linear_size);
  if (!length_m && height_m && ground.has_crs()) {
    length_m = geo::units_of(ground).length_m;
    context.mark_revised();
  }
  if (length_m && height_m) {
    scale_ = *length_m / *height_m;
  } else if (height_m.value_or(1) != 1) {
    context.warn(
        "the heights are not in metres, and the file does not state the unit of its pixel size, so "
        "that is taken to be the same; if it is not, convert the heights with `expr`");
  }
}

Affine Ground::steps_at(std::int64_t row) const {
  Point unit{scale_, scale_};
  if (globe_) {
    const double latitude =
        globe_->radians_per_unit * transform_({middle_column_, static_cast<double>(row) + 0.5}).y;
    const double eccentricity_squared = globe_->flattening * (2 - globe_->flattening);
    const double squeeze = 1 - eccentricity_squared * std::pow(std::sin(latitude), 2);
    const double arc = scale_ * globe_->radians_per_unit * globe_->radius_m / std::sqrt(squeeze);
    // A row that is centred on a pole has no length.
    constexpr double least_cosine = 1e-9;
    unit = {arc * std::max(std::abs(std::cos(latitude)), least_cosine),
            arc * (1 - eccentricity_squared) / squeeze};
  }
  return Affine{{}, {unit.x, 0}, {0, unit.y}}.after({{}, transform_.across, transform_.down});
}

Image add_relief(Context& context, GroundSteps steps, Call call) {
  const Image& input = context.input();
  call.arguments.emplace(call.arguments.begin(), static_cast<int>(input.may_be_missing));
  const Operand heights = neighbourhood(input.node, 1, 1, edge_argument(context));
  const Operand weights = add_gradient_weights(context, std::move(steps));
  Image result = input.float_by(context.add({heights, weights}, std::move(call)));
  replace_bands(result.info, 1, 1, Colour::grey);
  result.space = Space::srgb;
  result.white_of_colours = default_white(SampleType::uint8);
  return result;
}

}  // namespace millrace::stages
