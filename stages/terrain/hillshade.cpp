#include <cmath>
#include <numbers>

#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/terrain/ground.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_hillshade(Context& context) {
  const Arguments& arguments = context.arguments();
  const double azimuth = arguments.number("azimuth") * std::numbers::pi / 180;
  const double altitude = arguments.number("altitude") * std::numbers::pi / 180;
  const Call call{"terrain",
                  "shade_hills",
                  {arguments.number("z_factor"), std::sin(azimuth) * std::cos(altitude),
                   std::cos(azimuth) * std::cos(altitude), std::sin(altitude)},
                  50};
  use_physical_values(context);
  const Ground ground(context);
  Image result =
      add_relief(context, [ground](std::int64_t row) { return ground.steps_at(row); }, call);
  result.info.type = SampleType::uint8;
  result.info.white = default_white(SampleType::uint8);
  result.info.nodata = 0;
  return result;
}

}  // namespace

Definition hillshade_stage() {
  return {.name = "hillshade",
          .summary = "Lights a model of heights from one side: 1 to 255, and 0 for nodata",
          .parameters = {{.name = "azimuth",
                          .help = "Where the light comes from, in degrees clockwise from north",
                          .fallback = 315.0,
                          .minimum = -360,
                          .maximum = 360},
                         {.name = "altitude",
                          .help = "The light's height above the horizon, in degrees",
                          .fallback = 45.0,
                          .minimum = 0,
                          .maximum = 90},
                         {.name = "z_factor",
                          .help = "Multiplies the heights; a negative one makes hills of depths",
                          .fallback = 1.0},
                         edge_parameter()},
          .takes = Takes::one_band,
          .result = "uint8",
          .same_as = "`gdaldem hillshade`",
          .examples = {"{azimuth: 300, altitude: 35}"},
          .build = build_hillshade};
}

}  // namespace millrace::stages
