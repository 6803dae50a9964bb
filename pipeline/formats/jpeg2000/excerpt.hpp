#pragma once

#include <cstdint>
#include <span>
#include <string>
#include "core/geometry.hpp"
#include "formats/jpeg2000/tile_index.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

/// A codestream of one tile that holds only the code-blocks which a window needs, unchanged and at
/// their own coordinates. Given the file itself, each OpenJPEG decoder would hold parameters for
/// every tile and all the bytes of the current one, whatever the window and the level.
struct Excerpt {
  std::string codestream;
  Rect frame;  ///< The area of its image, which is as little of the tile as keeps the blocks whole.
  Rect area;   ///< What must be decoded for the window to be exact.
};

/// A coefficient affects the pixels up to this many of its subband's samples away.
constexpr std::int64_t filter_reach = 4;

/// How far Excerpt::area reaches beyond the window, in samples of a component.
std::int64_t decoding_margin(int decompositions, bool is_irreversible);

/// How far Excerpt::frame must reach beyond Excerpt::area, in samples of a component. It is then
/// rounded outwards to whole code-blocks of the lowest resolution.
constexpr std::int64_t frame_margin(int decompositions) {
  return 2 * filter_reach << decompositions;
}

/// Makes the excerpt for `window`, which is on the grid of the reduced `level` and touches the
/// tile. Code-blocks that come to more than `most_bytes` are reported as damage.
Excerpt make_excerpt(const storage::File& file, const TileIndex& index,
                     std::span<const Component> components, int level, const Rect& window,
                     std::int64_t most_bytes);

}  // namespace millrace::formats::jpeg2000
