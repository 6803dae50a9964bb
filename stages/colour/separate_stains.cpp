#include <array>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A stain's optical density in red, green and blue.
using StainVector = std::array<double, 3>;

struct Stains {
  std::array<StainVector, 3> vectors{};
  std::array<std::string, 3> names;
};

StainVector stain_cross(const StainVector& a, const StainVector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

Stains two_stains(const StainVector& first, const StainVector& second) {
  return {{first, second, stain_cross(first, second)}};
}

/// Returns the stains that the job asks for. The named sets are scikit-image's: from Ruifrok and
/// Johnston (2001), and from Gabriel Landini.
Stains chosen_stains(const Arguments& arguments) {
  if (arguments.is_choice("stains")) {
    if (arguments.text("stains") == "hed") {
      return {{{{0.65, 0.70, 0.29}, {0.07, 0.99, 0.11}, {0.27, 0.57, 0.78}}},
              {"haematoxylin", "eosin", "DAB"}};
    }
    return {two_stains({0.650, 0.704, 0.286}, {0.268, 0.570, 0.776}).vectors,
            {"haematoxylin", "DAB", "residual"}};
  }
  const Matrix& rows = arguments.matrix("stains");
  if (rows.size() < 2 || rows.size() > 3 || rows.front().size() != 3) {
    fail(ErrorKind::job,
         "stains must be hed, hdx, or 2 or 3 rows of [r, g, b], not {} of {} numbers", rows.size(),
         rows.front().size());
  }
  const auto row = [&](std::size_t index) {
    return StainVector{rows[index][0], rows[index][1], rows[index][2]};
  };
  const bool has_third = rows.size() == 3 && row(2) != StainVector{};
  return has_third ? Stains{{row(0), row(1), row(2)}} : two_stains(row(0), row(1));
}

/// For each stain, the weights of the three densities.
std::vector<double> unmixing_weights(const std::array<StainVector, 3>& stains) {
  const StainVector normal = stain_cross(stains[1], stains[2]);
  const double volume = std::inner_product(normal.begin(), normal.end(), stains[0].begin(), 0.0);
  double greatest_volume = 1;
  for (const StainVector& stain : stains) {
    greatest_volume *= std::hypot(stain[0], stain[1], stain[2]);
  }
  if (std::abs(volume) <= 1e-6 * greatest_volume || !std::isfinite(volume)) {
    fail(ErrorKind::job,
         "one stain is a mixture of the others, so they cannot be told apart; give independent "
         "vectors");
  }
  std::vector<double> weights;
  for (std::size_t stain = 0; stain < 3; ++stain) {
    for (const double weight : stain_cross(stains[(stain + 1) % 3], stains[(stain + 2) % 3])) {
      weights.push_back(weight / volume);
    }
  }
  return weights;
}

Image build_separate_stains(Context& context) {
  const Image& input = context.input();
  require_rgb_space(input);
  const Colour colour = apparent_colour(input.info);
  if (colour != Colour::rgb) {
    fail(ErrorKind::job, "it takes RGB, but the image is {}",
         colour == Colour::cmyk ? "CMYK; convert it with an `icc` stage first"
                                : "grey, which cannot tell stains apart");
  }
  const Stains stains = chosen_stains(context.arguments());
  Call call{"separate_stains", "unmix_stains", tone_arguments(input.info), 30};
  call.arguments.emplace_back(LaunchReals{unmixing_weights(stains.vectors)});
  Image result = input.float_by(context.add({{input.node}}, call));
  replace_bands(result.info, 3, 3, Colour::grey);
  result.info.white = 1;
  result.white_of_colours = input.info.white;
  result.space = Space::srgb;
  if (context.arguments().is_choice("stains")) {
    result.info.metadata.bands.resize(result.info.bands);
    for (std::size_t band = 0; band < stains.names.size(); ++band) {
      result.info.metadata.bands[band].name = stains.names[band];
    }
  }
  return result;
}

}  // namespace

Definition separate_stains_stage() {
  return {.name = "separate_stains",
          .summary = "Gives the amounts of three stains, as optical density in log10",
          .parameters = {{.name = "stains",
                          .kind = Kind::matrix,
                          .help = "Haematoxylin with eosin and DAB, or with DAB; or a row of [r, "
                                  "g, b] densities for each of 2 or 3 stains",
                          .fallback = std::string("hed"),
                          .choices = {"hed", "hdx"}}},
          .result = "float32",
          .same_as = "6 times scikit-image's `separate_stains`",
          .examples = {"hed"},
          .build = build_separate_stains};
}

}  // namespace millrace::stages
