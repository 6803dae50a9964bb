#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "formats/dataset.hpp"
#include "memory/governor.hpp"
#include "plan/work.hpp"

namespace millrace::exec {

/// Room for one decoded block. Several may share a slab, which is freed with the last of them.
struct BlockBuffer {
  std::shared_ptr<memory::HostBuffer<>> slab;
  std::span<std::byte> bytes;
};

/// What prefetching has left for the first pass that reads an input.
struct Prefetched {
  std::map<std::int64_t, BlockBuffer> blocks;
  /// The reader of a sequential input, which can go on after block `last_index`.
  std::unique_ptr<formats::BlockReader> reader;
  std::int64_t last_index = 0;
};

/// A plan::Store with its source or sink, and the progress of its blocks. It outlives each attempt
/// at a pass, so a second attempt goes on where the first stopped.
struct OpenStore {
  explicit OpenStore(plan::Store planned)
      : store(std::move(planned)), done(store.layout.grid.count()), was_decoded(done) {}

  const Grid& grid() const { return store.layout.grid; }

  /// Whether the store has somewhere to put its blocks.
  bool is_writable() const { return sink || store.is_resident; }

  /// Records that a block needs no more writing.
  void mark_done(std::int64_t index);
  /// Marks every block as done that `wanted` does not touch.
  void skip_outside(const Rect& wanted);
  /// The bounding rectangle of the blocks that have yet to be written.
  Rect unwritten() const;

  plan::Store store;
  std::shared_ptr<const formats::BlockSource> source;  ///< Null for an output.
  std::shared_ptr<formats::BlockSink> sink;            ///< Null for an input.
  Prefetched prefetched;
  std::vector<bool> done;         ///< For each block, whether it needs no more writing.
  std::vector<bool> was_decoded;  ///< For each block, whether it has been decoded before.
  std::int64_t done_px = 0;
  std::int64_t first_unwritten = 0;  ///< The index of the first block that is not done.

  // The next three are for the stores of a ring.
  std::int64_t ring_slot = 0;    ///< Where the plane that is written goes.
  std::int64_t read_planes = 1;  ///< How many planes each block of `source` has.
  std::vector<double> taps;      ///< The table that kernels/stacks/planes.cl describes.
};

}  // namespace millrace::exec
