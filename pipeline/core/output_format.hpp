#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace millrace {

enum class Compression { deflate, none, zstd, lzw, jpeg, g4 };

/// Every layout but `plain` has reduced levels.
enum class Layout { plain, pyramid, cog, ome };

enum class LevelsFilter { mean, nearest, mode };

/// Where deflate runs. `automatic` is a GPU, except for tiles that the host makes much smaller.
enum class Encoder { automatic, host, device };

/// One raster of an output's plane. The default is its pixels at full size.
struct Layer {
  int level = 0;
  bool is_mask = false;  ///< One uint8 band, which is 0 at nodata.

  auto operator<=>(const Layer&) const = default;
};

/// The output keys that say how pixels are stored. An empty one was not given, so that a format
/// can tell its default from a request that it cannot meet.
struct OutputFormat {
  std::optional<Compression> compression;
  std::optional<int> compression_level;
  std::optional<int> quality;
  std::optional<std::int64_t> tile_px;  ///< 0 writes strips.
  Layout layout = Layout::plain;
  std::optional<LevelsFilter> levels_filter;
  std::optional<bool> predictor;
  Encoder encoder = Encoder::automatic;
  bool sync = true;
  /// Not a key: the host's budget is too small to spend any of it on writing faster.
  bool is_frugal = false;
  /// Not a key: the file gets several planes.
  bool is_stack = false;
  /// Not a key: its blocks are kept in parts, and then merged.
  bool is_in_parts = false;
  /// Not a key: what the file's record says has made it. Empty for no record.
  std::string made;
};

}  // namespace millrace
