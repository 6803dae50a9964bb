#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/units.hpp"
#include "io/tiff/codec.hpp"
#include "io/tiff/predictor.hpp"

namespace millrace::io::tiff {

class TagReader;

/// The most that one tile may hold, decoded.
constexpr std::int64_t max_tile_bytes = gib;

/// A stretch of a file.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// Where and how a file keeps its pixels. A segment is a tile or a strip.
struct Storage {
  bool tiled = false;
  Grid segments;
  RowFormat rows;
  const Decoding* decoding = nullptr;  ///< Null for uncompressed pixels.
  bool bits_reversed = false;          ///< FillOrder 2.
  /// One for each segment. All lie within the file, and are long enough for their pixels.
  std::vector<Extent> extents;

  std::string_view segment_name() const { return tiled ? "tile" : "strip"; }
  /// The decoded bytes of a segment's rows that are inside the image.
  std::int64_t needed_bytes(std::int64_t index) const {
    return segments.rect(index).height * rows.bytes();
  }
};

/// Null for uncompressed pixels. Refuses a compression that cannot be read.
const Decoding* read_decoding(const TagReader& tags);

/// Reads the current directory's table, and checks it against the file.
Storage read_storage(const TagReader& tags, const ImageInfo& info, const Decoding* decoding);

}  // namespace millrace::io::tiff
