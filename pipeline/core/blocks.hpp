#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "core/codecs.hpp"
#include "core/geometry.hpp"

namespace millrace {

/// An image cut into blocks, numbered row by row. A block is the unit in which a file is read or
/// written: a tile, a strip, or a run of rows.
struct Grid {
  Size image;
  Size block;

  std::int64_t columns() const { return divide_up(image.width, block.width); }
  std::int64_t rows() const { return divide_up(image.height, block.height); }
  std::int64_t count() const { return columns() * rows(); }

  /// Whether tiling the image with chunks of this size leaves every block inside a single chunk.
  bool is_whole_blocks(Size chunk) const {
    return (chunk.width >= image.width || chunk.width % block.width == 0) &&
           (chunk.height >= image.height || chunk.height % block.height == 0);
  }

  /// The pixels of a block that lie inside the image.
  Rect rect(std::int64_t index) const;
  /// The blocks that `pixels` touches, as columns and rows of the grid.
  Rect span(const Rect& pixels) const;
  /// The index of a span's `nth` block, counted row by row.
  std::int64_t index_in(const Rect& span, std::int64_t nth) const {
    return (span.y + nth / span.width) * columns() + span.x + nth % span.width;
  }
  /// The indices of the blocks that `pixels` touches, in ascending order.
  std::vector<std::int64_t> touching(const Rect& pixels) const;

  bool operator==(const Grid&) const = default;
};

/// Throws ErrorKind::job, starting with `name`, if a caller's tiles are too many to keep track of.
void check_tile_count(std::string_view name, const Grid& tiles);

/// How a dataset is cut into blocks, and what reading or writing them costs. The planner sizes
/// chunks and thread counts from it.
struct BlockLayout {
  Grid grid;
  /// Blocks go in order through one reader or writer. Those of a source are as wide as the image.
  bool sequential = false;
  /// Although the sink is sequential, several writers may encode at once and then write in order.
  bool encodes_ahead = false;
  /// The most memory that one reader or writer holds, its codec's included.
  std::int64_t worker_bytes = 0;
  /// More readers or writers than this would only wait for each other.
  std::int64_t useful_workers = std::numeric_limits<std::int64_t>::max();
  /// Blocks go through a codec, so reading or writing one costs more than a copy.
  bool is_compressed = false;
  /// Every block already lies in memory, as BlockSource::view() gives it.
  bool is_in_place = false;
  /// The first read copies the whole image to a temporary file.
  bool is_spooled = false;
  /// Set if a device can decode the blocks of a source. Its readers then have locate().
  std::optional<StreamFormat> streams = std::nullopt;
  /// The number of writers for tiles that a device has encoded, or 0 if the sink accepts none.
  int packed_writers = 0;
  /// Set if those tiles are JPEG rather than deflate.
  std::optional<JpegSettings> jpeg = std::nullopt;
  /// Set if they are gzip, as TileFormat::is_gzip describes.
  bool is_gzip = false;
  /// The blocks in each square with this many on a side share a file, so one run must write them
  /// all.
  std::int64_t blocks_across_file = 1;
  /// The largest chunk that may be written to this sink. A sequential sink of tiles must limit
  /// chunks to one row of them.
  std::optional<Size> largest_chunk = std::nullopt;

  /// The grid of the squares that `blocks_across_file` gives.
  Grid files() const {
    return {grid.image,
            {grid.block.width * blocks_across_file, grid.block.height * blocks_across_file}};
  }

  bool operator==(const BlockLayout&) const = default;
};

/// Identifies one of the `count` independent processes that a job's work is split between.
struct Shard {
  int index = 0;
  int count = 1;

  bool operator==(const Shard&) const = default;
};

}  // namespace millrace
