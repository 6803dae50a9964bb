#include "stages/filters/gaussian.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/geometry.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/stacks/depth_filters.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A Gaussian that is cut at 3 sigma, and adds up to 1 within that.
class Gaussian {
 public:
  explicit Gaussian(double sigma);

  double sigma() const { return sigma_; }
  int radius_px() const { return radius_px_; }
  /// The weight at a distance. The function continues smoothly beyond the radius.
  double at(double distance_px) const;

 private:
  double sigma_;
  int radius_px_;
  double scale_ = 1;
};

/// Approximates the blur at each row of a strip by interpolating between the blurs at a few
/// positions in the strip, the knots.
struct Interpolation {
  int strip_px = 0;
  int knots = 0;
  /// Entries with one number for each knot, padded to a multiple of four. The first entries are the
  /// weights of the `2 * radius + strip_px` rows that a strip reads. The rest are the interpolation
  /// weights of the strip's own rows, divided by four so that no partial sum overflows.
  std::vector<double> table;
};

/// Below this sigma, summing each result directly is as fast as interpolating.
constexpr double least_interpolated_sigma = 11;

/// Equals RADII_PER_PROGRAM in kernels/filters/gaussian_blur.cl.
constexpr int radii_per_program = 4;

/// Equals MOST_KNOTS in kernels/filters/wide_blur.cl.
constexpr int most_knots = 16;
/// A longer strip needs more knots, and loses digits where their weights differ most.
constexpr double longest_strip_sigmas = 1.5;
/// A strip's results wait in private memory, of which a GPU has little.
constexpr double longest_strip_px = 256;

/// Returns Chebyshev nodes, which spread the error evenly over the strip.
std::vector<double> knot_places(int strip_px, int count) {
  std::vector<double> places(count);
  for (int knot = 0; knot < count; ++knot) {
    places[knot] = (strip_px - 1) * (1 - std::cos(std::numbers::pi * (knot + 0.5) / count)) / 2;
  }
  return places;
}

/// Returns the Lagrange weights that interpolate between the knots at `row`.
std::vector<double> blend_at(const std::vector<double>& places, int row) {
  std::vector<double> blend(places.size(), 1);
  for (std::size_t knot = 0; knot < places.size(); ++knot) {
    for (std::size_t other = 0; other < places.size(); ++other) {
      blend[knot] *= other == knot ? 1 : (row - places[other]) / (places[knot] - places[other]);
    }
  }
  return blend;
}

double worst_error(const Gaussian& gaussian, int strip_px, const std::vector<double>& places) {
  // The error changes slowly with the distance, so a sample of distances finds it.
  constexpr int steps = 12;
  double worst = 0;
  for (int row = 0; row < strip_px; ++row) {
    const std::vector<double> blend = blend_at(places, row);
    for (int step = -steps; step <= steps; ++step) {
      const double distance_px = static_cast<double>(gaussian.radius_px()) * step / steps;
      double weight = 0;
      for (std::size_t knot = 0; knot < places.size(); ++knot) {
        weight += blend[knot] * gaussian.at(row + distance_px - places[knot]);
      }
      worst = std::max(worst, std::abs(weight / gaussian.at(distance_px) - 1));
    }
  }
  return worst;
}

std::vector<double> table_of(const Gaussian& gaussian, int strip_px,
                             const std::vector<double>& places) {
  std::vector<double> table;
  const auto end_entry = [&] { table.resize(round_up(std::ssize(table), 4)); };
  for (int row = -gaussian.radius_px(); row < strip_px + gaussian.radius_px(); ++row) {
    for (const double place : places) {
      table.push_back(gaussian.at(row - place));
    }
    end_entry();
  }
  for (int row = 0; row < strip_px; ++row) {
    for (const double share : blend_at(places, row)) {
      table.push_back(share / 4);
    }
    end_entry();
  }
  return table;
}

Gaussian::Gaussian(double sigma)
    : sigma_(sigma), radius_px_(static_cast<int>(std::lround(3 * sigma))) {
  double total = 1;
  for (int distance = 1; distance <= radius_px_; ++distance) {
    total += 2 * at(distance);
  }
  scale_ = 1 / total;
}

double Gaussian::at(double distance_px) const {
  const double deviations = distance_px / sigma_;
  return scale_ * std::exp(-deviations * deviations / 2);
}

/// Chooses the fewest knots that keep the relative error of every weight within `tolerance`.
Interpolation interpolation_of(const Gaussian& gaussian, double tolerance) {
  const double longest_px = std::min(longest_strip_sigmas * gaussian.sigma(), longest_strip_px);
  const auto strip_px = static_cast<int>(std::bit_floor(static_cast<unsigned>(longest_px)));
  int knots = 2;
  while (worst_error(gaussian, strip_px, knot_places(strip_px, knots)) > tolerance) {
    ++knots;
    ensure(knots <= most_knots, "a few knots follow a Gaussian over a short strip");
  }
  return {strip_px, knots, table_of(gaussian, strip_px, knot_places(strip_px, knots))};
}

NodeId add_narrow_blur(Context& context, NodeId node, Edge edge, const Gaussian& gaussian) {
  const int radius_px = gaussian.radius_px();
  const int least_radius_px = radius_px / radii_per_program * radii_per_program;
  LaunchReals weights;
  for (int distance = 0; distance < least_radius_px + radii_per_program; ++distance) {
    weights.values.push_back(gaussian.at(distance));
  }
  const auto add_axis = [&](NodeId from, bool vertical) {
    return context.add(
        {neighbourhood(from, vertical ? 0 : radius_px, vertical ? radius_px : 0, edge)},
        {"gaussian_blur",
         "blur_axis",
         {context.node(from).bands, static_cast<int>(vertical), LaunchInt{radius_px, true},
          least_radius_px, weights},
         4.0 * radius_px + 2});
  };
  return add_axis(add_axis(node, false), true);
}

/// A relative error that keeps an integer result within 1 over its whole range, and a float within
/// 1e-4.
double weight_tolerance(SampleType type) {
  if (traits(type).bytes == 1 || type == SampleType::float32) {
    return 2e-5;
  }
  return traits(type).bytes == 2 ? 6e-6 : 1e-10;
}

NodeId add_wide_blur(Context& context, NodeId node, Edge edge, const Gaussian& gaussian) {
  const int radius_px = gaussian.radius_px();
  auto [strip_px, knots, numbers] =
      interpolation_of(gaussian, weight_tolerance(context.input().info.type));
  const Operand table = context.add_numbers(std::move(numbers));
  const Call call{.file = "wide_blur",
                  .function = "wide_blur_axis",
                  .arguments = {LaunchInt{radius_px, true}, strip_px, knots},
                  .cost = (knots + 2) * (2.0 * radius_px / strip_px + 3) / 2,
                  .strip_px = strip_px};
  const NodeId down = context.add({neighbourhood(node, 0, radius_px, edge), table}, call);
  Operand across = neighbourhood(down, radius_px, 0, edge);
  across.transposed = true;
  return context.add({across, table}, call);
}

}  // namespace

Parameter sigma_parameter() {
  return {.name = "sigma",
          .help = "The blur's standard deviation in pixels; it reaches 3 sigma",
          .required = true,
          .minimum = 0,
          .maximum = 1000,
          .above_minimum = true};
}

NodeId add_gaussian_blur(Context& context) {
  const Arguments& arguments = context.arguments();
  const Gaussian gaussian(arguments.number("sigma"));
  const auto blur = [&](NodeId node, Edge edge) {
    if (gaussian.sigma() == 0) {
      return node;
    }
    return gaussian.sigma() < least_interpolated_sigma
               ? add_narrow_blur(context, node, edge, gaussian)
               : add_wide_blur(context, node, edge, gaussian);
  };
  const Image& input = context.input();
  const Edge edge = edge_argument(context);
  const Gaussian in_depth(arguments.has("sigma_z") ? arguments.number("sigma_z") : 0);
  if (in_depth.radius_px() == 0) {
    return add_average(context, input, edge, {blur});
  }
  std::vector<double> weights;
  for (int distance = 0; distance <= in_depth.radius_px(); ++distance) {
    weights.push_back(in_depth.at(distance));
  }
  return add_average_in_depth(context, input, edge,
                              weighted_planes(context, input.node, std::move(weights), edge), blur);
}

}  // namespace millrace::stages
