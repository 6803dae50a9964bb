#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "formats/dataset.hpp"

namespace millrace::run {

struct Preparation;

/// The file of a plan::Store. It outlives any one attempt at a pass, so a second attempt can go on
/// where the first stopped.
struct OpenStore {
  std::unique_ptr<formats::BlockSource> source;  ///< Null for an output.
  formats::BlockSink* sink = nullptr;            ///< Null for an input.
  Layer part;
  std::unique_ptr<formats::BlockSink> spool;  ///< Owns `sink`, unless that is an output's.
  /// By block: it needs no more writing or, in an input, has been decoded at least once.
  std::vector<bool> done;
  std::int64_t written_px = 0;  ///< Of the blocks that need no more writing.

  void leave_out(const Grid& grid, std::int64_t index);
  /// Leaves out the blocks that `wanted` does not touch.
  void keep_within(const Grid& grid, const Rect& wanted);
  /// The least rectangle that holds all that has yet to be written.
  Rect unfinished(const Grid& grid) const;
};

/// By plan::StoreId. It takes the sources of `prepared`. `sinks` has one for each output, or none.
std::vector<OpenStore> open_stores(Preparation& prepared,
                                   const std::vector<formats::BlockSink*>& sinks);

}  // namespace millrace::run
