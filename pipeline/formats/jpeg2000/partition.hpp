#pragma once

#include <cstdint>
#include <span>
#include <vector>
#include "core/geometry.hpp"
#include "formats/jpeg2000/coding.hpp"
#include "formats/jpeg2000/format.hpp"

// The division of a tile into resolutions, subbands, precincts and code-blocks (T.800, B.5 to B.7).
// Precincts and code-blocks are named by their column and row in a grid that starts at 0, so they
// have the same names in any area that contains them.
namespace millrace::formats::jpeg2000 {

struct Subband {
  int depth = 0;  ///< The number of decompositions that lead to it.
  Rect area;      ///< Like the two sizes, this is in the subband's own samples.
  Size precinct;
  Size code_block;
  Rect blocks;
  std::int64_t first_block = 0;  ///< How many code-blocks of the tile come before this subband's.

  /// The code-blocks of one precinct.
  Rect blocks_in(std::int64_t precinct_column, std::int64_t precinct_row) const {
    return cells_touching(
        intersection(area, area_of({precinct_column, precinct_row, 1, 1}, precinct)), code_block);
  }
  /// The number of a code-block among all those of the tile.
  std::int64_t block_index(std::int64_t column, std::int64_t row) const {
    return first_block + (row - blocks.y) * blocks.width + column - blocks.x;
  }
};

struct ResolutionLevel {
  Rect precincts;
  Size precinct_spacing;  ///< On the reference grid.
  std::vector<Subband> subbands;
};

struct Partition {
  Partition(const Rect& area, std::span<const Component> components, const Coding& coding);

  /// By component, and then from the lowest resolution up.
  std::vector<std::vector<ResolutionLevel>> resolutions;
  std::int64_t precinct_count = 0;
  std::int64_t block_count = 0;
};

}  // namespace millrace::formats::jpeg2000
