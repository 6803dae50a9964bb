#include "stages/colormap/named_maps.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "stages/colormap/map_data.hpp"

namespace millrace::stages {
namespace {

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

}  // namespace

std::vector<std::string> map_names() {
  std::vector<std::string> names;
  names.reserve(named_maps.size());
  for (const NamedMap& map : named_maps) {
    names.emplace_back(map.name);
  }
  return names;
}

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

}  // namespace millrace::stages
