#pragma once

#include <cstdint>
#include "core/geometry.hpp"
#include "formats/jpeg2000/description.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

struct ReaderCost {
  std::int64_t worker_bytes = 0;
  /// The most bytes of code-blocks in one excerpt for which `worker_bytes` has room.
  std::int64_t coded_bytes = 0;
};

/// Bounds the memory of a reader from the codestream's headers alone.
class ReaderCosts {
 public:
  /// Refuses tiles with more code-blocks than any machine could keep track of. `description` must
  /// outlive this object.
  ReaderCosts(const storage::File& file, const Description& description);

  /// The cost of reading blocks of a size. `is_whole_tiles` says that no block cuts a tile.
  ReaderCost of(Size block, bool is_whole_tiles) const;

 private:
  /// `area` with a margin of samples on every side, up to the size of a tile at the chosen level.
  Size widened(Size area, Size margin) const;
  std::int64_t contributions_per_block() const;

  const Description& description_;
  const Codestream& stream_;
  const CodingExtremes& extremes_;
  Size tile_;           ///< The largest tile, on the full reference grid.
  Size spacing_{1, 1};  ///< The distance at which the samples of all components coincide.
  std::int64_t index_bytes_ = 0;
};

}  // namespace millrace::formats::jpeg2000
