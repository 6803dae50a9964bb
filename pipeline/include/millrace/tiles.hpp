#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "millrace/array.hpp"

// Functions through which a caller gives, changes or takes an image piece by piece. The engine
// calls them on its own threads. The arrays that they get are valid only during the call, always
// have strides, and have no gaps within a row. An Error that one of them throws becomes the run's
// error.
// NOLINTBEGIN(readability-redundant-member-init): a caller may then omit a member with no warning.
namespace millrace {

/// An input whose blocks the caller supplies on demand.
struct InputReader {
  ArrayShape shape;
  std::vector<StackAxis> axes = {};  ///< As for an Array, but without strides.
  std::int64_t block_width = 512;
  std::int64_t block_height = 512;
  /// Fills `block` with the pixels that start at `offset`. Several threads call it at once.
  std::function<void(const OutputArray& block, const ArrayOffset& offset)> read;
};

/// A stage that runs on the host, such as a trained model. The image is cut into a grid of square
/// tiles from its top left corner, and each tile that the job needs is computed exactly once.
struct TileFunction {
  std::int64_t tile_px = 512;
  /// The function also gets this margin on every side, and its results there are dropped. Beyond
  /// the image's edge the image is mirrored, so that all tiles have one size.
  std::int64_t halo_px = 0;
  int batch = 1;  ///< The tiles of one call. The last call for a plane may get fewer.
  std::optional<int> bands = std::nullopt;        ///< The result's. By default, the input's.
  std::optional<SampleType> type = std::nullopt;  ///< The result's. By default, the input's.
  bool gives_labels = false;  ///< The results are class codes, which are never averaged.
  /// Fills `results` from `tiles`. Each plane is a tile with its halo. There is one call at a time.
  std::function<void(const InputArray& tiles, const OutputArray& results)> apply;
};

/// An output that the caller takes tile by tile, in rows from the top left corner.
struct OutputTiles {
  std::int64_t tile_px = 512;  ///< The tiles at the right and bottom edges may be smaller.
  /// Says for each tile, row by row, whether to compute it. If it is empty, all are computed.
  std::vector<bool> wanted = {};
  /// Gets a tile and its position. There is one call at a time.
  std::function<void(const InputArray& tile, const ArrayOffset& offset)> take;
};

}  // namespace millrace
// NOLINTEND(readability-redundant-member-init)
