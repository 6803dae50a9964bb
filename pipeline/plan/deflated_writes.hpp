#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/packed_tiles.hpp"
#include "plan/deflation.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// A write whose tiles the device deflates. Its download is a packed buffer, and its samples stay
/// in a buffer of their own.
struct DeflatedWrite {
  std::size_t write = 0;  ///< Indexes Pass::writes.
  int halvings = 0;
  TileFormat format;
  bool sift = false;
  std::int64_t samples_bytes = 0;
  DeflateBuffers buffers;
};

/// The writes that ask for the device, and whose tiles such chunks cover whole.
std::vector<DeflatedWrite> deflated_writes(const Pass& pass, const std::vector<Store>& stores,
                                           Size chunk);

}  // namespace millrace::plan
