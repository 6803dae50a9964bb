#include "stages/filters/common.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "graph/pixel_rules.hpp"

namespace millrace::stages {

graph::Parameter radius_parameter(int maximum_px, std::string help) {
  return {.name = "radius",
          .kind = graph::Kind::integer,
          .help = std::move(help),
          .required = true,
          .minimum = 0,
          .maximum = static_cast<double>(maximum_px)};
}

int radius_argument(const graph::Context& context) {
  return static_cast<int>(context.arguments().integer("radius"));
}

bool may_be_non_finite(const graph::Image& image) {
  return image.may_be_missing || traits(image.info.type).is_float;
}

void forget_offsets(ImageInfo& info) {
  for (int band = 0; band < std::ssize(info.metadata.bands); ++band) {
    if (band != alpha_band_of(info)) {
      info.metadata.bands[band].offset = 0;
    }
  }
  if (info.metadata.georeferencing.z_scale != 0) {
    info.metadata.georeferencing.z_origin = 0;
  }
}

double sharpness_of(double width) {
  return std::min<double>(std::sqrt(std::numbers::log2e) / width,
                          std::numeric_limits<float>::max());
}

}  // namespace millrace::stages
