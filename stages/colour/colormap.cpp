#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/colormap_data.hpp"
#include "stages/tone/piecewise.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

constexpr int named_map_colours = 256;

struct NamedMap {
  std::string_view name;
  std::span<const std::uint32_t> colours;
};

constexpr std::array<NamedMap, 9> named_maps{{{"viridis", viridis_colours},
                                              {"magma", magma_colours},
                                              {"inferno", inferno_colours},
                                              {"plasma", plasma_colours},
                                              {"gray", gray_colours},
                                              {"terrain", terrain_colours},
                                              {"turbo", turbo_colours},
                                              {"rdylgn", rdylgn_colours},
                                              {"rdbu", rdbu_colours}}};

double colour_between(std::uint32_t first, std::uint32_t second, double share) {
  double colour = 0;
  for (const int shift : {16, 8, 0}) {
    const double from = (first >> shift) & 0xffU;
    const double to = (second >> shift) & 0xffU;
    colour = colour * 256 + std::round(std::lerp(from, to, share));
  }
  return colour;
}

std::vector<std::string> map_names() {
  std::vector<std::string> names;
  names.reserve(named_maps.size());
  for (const NamedMap& map : named_maps) {
    names.emplace_back(map.name);
  }
  return names;
}

/// Returns the colours of a named map, each as the number 0xRRGGBB.
std::vector<double> named_map(std::string_view name) {
  const auto given = std::ranges::find(named_maps, name, &NamedMap::name)->colours;
  std::vector<double> colours(named_map_colours);
  for (std::size_t index = 0; index < colours.size(); ++index) {
    const double place = static_cast<double>(index * (given.size() - 1)) / (named_map_colours - 1);
    const std::size_t before = std::min(static_cast<std::size_t>(place), given.size() - 2);
    colours[index] =
        colour_between(given[before], given[before + 1], place - static_cast<double>(before));
  }
  return colours;
}

std::vector<double> colormap_range(const Context& context) {
  if (!context.arguments().has("range")) {
    return {0, context.input().info.white};
  }
  const std::vector<double>& range = context.arguments().numbers("range");
  if (range[0] == range[1]) {
    fail(ErrorKind::job, "both ends of range are {}; give two different values", range[0]);
  }
  return range;
}

/// Moves the stops so that the first and the last lie on the ends of `range`.
void spread_stops(Matrix& stops, const std::vector<double>& range) {
  const double first = stops.front()[0];
  const double span = stops.back()[0] - first;
  if (span == 0) {
    fail(ErrorKind::job, "every stop is at {}, so they cannot span a range; leave range out",
         first);
  }
  for (std::vector<double>& stop : stops) {
    stop[0] = std::lerp(range[0], range[1], (stop[0] - first) / span);
  }
  if (range[0] > range[1]) {
    std::ranges::reverse(stops);
  }
}

NodeId add_stops_map(Context& context, int bands) {
  Matrix stops = checked_knots(context.arguments(), "stops", 4, "[value, r, g, b]");
  for (const std::vector<double>& stop : stops) {
    const auto [least, most] = std::minmax({stop[1], stop[2], stop[3]});
    if (least < 0 || most > 255) {
      fail(ErrorKind::job, "the stop at {} has the colour {}, {}, {}; each must be from 0 to 255",
           stop[0], stop[1], stop[2], stop[3]);
    }
  }
  if (context.arguments().has("range")) {
    spread_stops(stops, colormap_range(context));
  }
  const Image& input = context.input();
  return context.add(
      input.info.size, bands, {{input.node}, add_knots(context, stops)},
      {"colormap", "colour_by_stops", {bands, static_cast<int>(stops.size())}, knots_cost(stops)});
}

NodeId add_named_map(Context& context, int bands) {
  const Arguments& arguments = context.arguments();
  const std::vector<double> range = colormap_range(context);
  const Operand colours =
      context.add_numbers(named_map(arguments.has("name") ? arguments.text("name") : "viridis"));
  const Image& input = context.input();
  return context.add(input.info.size, bands, {{input.node}, colours},
                     {.file = "colormap",
                      .function = "colour_by_bins",
                      .arguments = {bands, named_map_colours, range[0], range[1] - range[0]},
                      .cost = 12,
                      .type = NodeType{SampleType::uint8, false}});
}

Image build_colormap(Context& context) {
  const bool has_stops = context.arguments().has("stops");
  // The default range ends at white, which is a stored value.
  const Image& input = has_stops || context.arguments().has("range") ? use_physical_values(context)
                                                                     : context.input();
  if (has_stops && context.arguments().has("name")) {
    fail(ErrorKind::job, "give just one of name and stops");
  }
  const int bands = input.may_be_missing ? 4 : 3;
  Image result =
      input.computed_by(has_stops ? add_stops_map(context, bands) : add_named_map(context, bands));
  replace_bands(result.info, 1, bands, Colour::rgb);
  if (input.may_be_missing) {
    result.info.alpha = Alpha{3};
  }
  result.info.type = SampleType::uint8;
  result.info.white = default_white(SampleType::uint8);
  result.info.nodata.reset();
  result.info.masked = false;
  result.info.kind = ImageKind::picture;
  result.white_of_colours.reset();
  result.may_be_missing = false;
  result.space = Space::srgb;
  return result;
}

}  // namespace

Definition colormap_stage() {
  return {.name = "colormap",
          .summary = "Colours one band: RGB, or RGBA with nodata clear",
          .parameters = {{.name = "name",
                          .kind = Kind::choice,
                          .help = "A map of 256 colours; viridis if there are no stops either",
                          .choices = map_names()},
                         {.name = "stops",
                          .kind = Kind::matrix,
                          .help = "Rows of [value, r, g, b] by rising value, with colours from 0 "
                                  "to 255 that are mixed between them"},
                         {.name = "range",
                          .kind = Kind::numbers,
                          .help = "The values at the map's two ends, in either order; [0, white] "
                                  "or the stops' own if not given",
                          .count = 2}},
          .takes = Takes::one_band,
          .result = "uint8",
          .same_as = "Matplotlib's maps; `gdaldem color-relief` for stops",
          .examples = {"{name: viridis, range: [10, 240]}",
                       "{stops: [[0, 0, 0, 128], [100, 255, 255, 255], [255, 128, 0, 0]]}"},
          .build = build_colormap};
}

}  // namespace millrace::stages
