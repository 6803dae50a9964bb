#pragma once

#include <cstdint>
#include <vector>
#include "core/geometry.hpp"
#include "formats/jpeg2000/coding.hpp"
#include "formats/jpeg2000/format.hpp"
#include "formats/jpeg2000/scattered_bytes.hpp"
#include "storage/file.hpp"

// The headers of a codestream, and where its tiles lie in the file.
namespace millrace::formats::jpeg2000 {

struct TilePart {
  Extent extent;          ///< What follows its SOT segment, counted from the codestream's start.
  Extent packed_headers;  ///< Its range of Codestream::packed_headers.
};

struct TileParts {
  std::vector<TilePart> parts;
  int stated_count = 0;          ///< It is 0 if no part states how many there are.
  bool has_open_length = false;  ///< The last part leaves its length out.
};

/// Coordinates are on the reference grid, on which neither the image nor its tiles need start at 0.
struct Codestream {
  Extent extent;  ///< Where the codestream lies in the file.
  Rect area;
  Rect first_tile;
  std::vector<Component> components;
  Size pixel_spacing;  ///< On the reference grid. It is 1x1 unless all components are subsampled.
  Coding coding;       ///< That of the main header, which a tile may override.
  CodingExtremes extremes;
  ScatteredBytes packed_headers;  ///< The contents of the PPM segments.
  std::vector<TileParts> tiles;
  std::int64_t largest_tile_bytes = 0;

  /// The pixels of a reduced level, in units of `pixel_spacing`.
  Rect pixels(int level) const { return samples_in(at_level(area, level), pixel_spacing); }
  /// The sizes of the levels at which every component has samples, from the full size down.
  std::vector<Size> level_sizes() const;

  Rect tile_area(std::int64_t index) const;
  /// The indices of the tiles that have a share of `region`, on the grid of a reduced level.
  std::vector<std::int64_t> tiles_touching(const Rect& region, int level) const;
};

/// Reads the main header and the header of every tile-part. Refuses a codestream that is cut off,
/// that lacks a tile or a tile-part, or that is past a limit.
Codestream read_codestream(const storage::File& file, Extent extent);

/// One tile, with its tile-parts joined.
struct Tile {
  std::int64_t index = 0;
  Rect area;
  Coding coding;
  ScatteredBytes packets;
  /// The headers of the packets, if they are stored apart. `packets` then holds only their bodies.
  ScatteredBytes packed_headers;
  /// The file states how many parts and bytes the tile has, so none can have been lost unnoticed.
  bool has_stated_size = false;
};

Tile read_tile(const storage::File& file, const Codestream& stream, std::int64_t index);

}  // namespace millrace::formats::jpeg2000
