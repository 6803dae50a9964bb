#include "formats/jpeg2000/partition.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

ResolutionLevel partition_resolution(const Rect& samples, Size spacing, const CodingStyle& style,
                                     int index) {
  const int level = style.decompositions - index;
  const Rect area = at_level(samples, level);
  const Size precinct = style.precinct(index);
  ResolutionLevel resolution{
      .precincts = cells_touching(area, precinct),
      .precinct_spacing =
          doubled({precinct.width * spacing.width, precinct.height * spacing.height}, level)};
  if (index == 0) {
    resolution.subbands.push_back({level, area, precinct});
  } else {
    // Along an axis, high-pass samples lie at the odd positions, and low-pass ones at the even.
    for (const Size is_high : {Size{1, 0}, Size{0, 1}, Size{1, 1}}) {
      resolution.subbands.push_back({level + 1,
                                     at_level(area.moved(-is_high.width, -is_high.height), 1),
                                     halved(precinct, 1)});
    }
  }
  for (Subband& subband : resolution.subbands) {
    subband.code_block = smaller(style.code_block, subband.precinct);
    subband.blocks = cells_touching(subband.area, subband.code_block);
  }
  return resolution;
}

}  // namespace

Partition::Partition(const Rect& area, std::span<const Component> components, const Coding& coding)
    : resolutions(components.size()) {
  for (std::size_t component = 0; component < components.size(); ++component) {
    const Size spacing = components[component].spacing;
    const CodingStyle& style = coding.components[component].style;
    for (int index = 0; index <= style.decompositions; ++index) {
      ResolutionLevel& resolution = resolutions[component].emplace_back(
          partition_resolution(samples_in(area, spacing), spacing, style, index));
      precinct_count += resolution.precincts.area();
      for (Subband& subband : resolution.subbands) {
        subband.first_block = block_count;
        block_count += subband.blocks.area();
      }
    }
  }
}

}  // namespace millrace::formats::jpeg2000
