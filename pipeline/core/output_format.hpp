#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "core/codecs.hpp"

namespace millrace {

enum class Compression { deflate, none, zstd, lzw, jpeg, g4, blosc };

/// Every layout but `plain` and `imagej` has reduced levels.
enum class Layout { plain, pyramid, cog, ome, imagej };

enum class LevelsFilter { mean, nearest, mode };

/// One raster of an output's plane: a pyramid level or its mask. The default is the full-size
/// image.
struct Layer {
  int level = 0;
  bool is_mask = false;  ///< One uint8 band, which is 0 at nodata.

  auto operator<=>(const Layer&) const = default;
};

/// The output keys that say how pixels are stored. A key that was not given is empty, so that a
/// format can tell its default from a request that it cannot meet.
struct OutputFormat {
  std::optional<Compression> compression;
  std::optional<int> compression_level;
  std::optional<int> quality;
  std::optional<std::int64_t> tile_px;  ///< 0 writes strips.
  Layout layout = Layout::plain;
  std::optional<LevelsFilter> levels_filter;
  std::optional<bool> predictor;
  CodecChoice encoder = CodecChoice::automatic;
  bool sync = true;
  bool has_world_file = false;
  std::optional<int> zarr_version;
  std::optional<std::int64_t> tile_z;
  std::optional<std::int64_t> shard_px;

  // The engine sets the remaining members. They are not keys of a job.

  /// The host's budget is too small to spend any of it on writing faster.
  bool is_frugal = false;
  /// The file gets several planes.
  bool is_stack = false;
  /// All of those planes are certain to have one size and type.
  bool is_one_array = true;
  /// The file's blocks are first written to shards' parts, and then merged.
  bool is_in_parts = false;
  /// If so, a store is filled under this name until then: see storage::OutputFolder.
  std::string draft;
  /// The value for the file's resume record, which identifies what made it. Empty for no record.
  std::string made;
};

}  // namespace millrace
