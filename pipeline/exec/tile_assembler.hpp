#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "core/packed_tiles.hpp"
#include "core/pixel_view.hpp"
#include "exec/object_pool.hpp"
#include "exec/open_store.hpp"
#include "exec/run_context.hpp"
#include "plan/schedule.hpp"

namespace millrace::exec {

struct Slot;
class TileAssembler;

/// A block whose pixels are all computed.
struct CompleteBlock {
  std::int64_t index = 0;
  PixelView pixels;
  Slot* slot = nullptr;  ///< The slot that holds the pixels, or null if they were assembled.
  /// The block's streams, if the device has packed it. `pixels.data` is then the packed buffer.
  std::vector<PackedTile> packed;

  bool is_encoded() const {
    return !packed.empty() && std::ranges::none_of(packed, &PackedTile::for_host);
  }
};

/// One chunk's share of a block that several chunks fill.
struct Fragment {
  TileAssembler* assembler = nullptr;
  std::int64_t index = 0;
  PixelView from;
  PixelView to;
};

/// The task of encoding and writing one block, which any thread may run.
struct Encode {
  /// Where writers encode in parallel but write in order, a block takes two tasks, so that no
  /// thread waits for its turn to write.
  enum class Phase { both, encoding, writing };

  TileAssembler* assembler = nullptr;
  CompleteBlock block;
  LeasedCodec<formats::BlockWriter>* writer = nullptr;
  Phase phase = Phase::both;
  double seconds = 0;
};

/// Cuts computed chunks into the blocks of one store, and leaves out blocks that are already done.
/// Chunks come in the order of the walk. It is for one thread at a time.
class TileAssembler {
 public:
  TileAssembler(OpenStore& open, const plan::IoAllocation& allocation, const memory::Grant& grant,
                RunStats& stats);

  const plan::Store& store() const { return open_.store; }

  bool is_written(const Rect& chunk) const;

  /// Reserves buffers for the blocks that the chunk covers only in part. Returns false if there is
  /// no room for all of them yet.
  bool reserve(const Rect& chunk);

  /// Takes a computed chunk. Its whole blocks will be written straight from the slot, and their
  /// number is returned. The rest is added to `fragments`, for the caller to copy.
  std::int64_t accept(const Rect& chunk, std::byte* samples, Slot& slot,
                      std::vector<Fragment>& fragments);

  /// Takes a chunk of whole blocks that the device has packed, and returns how many will be
  /// written.
  std::int64_t accept_packed(const Rect& chunk, std::byte* packed, Slot& slot);

  void copied(const Fragment& fragment);

  /// Returns nothing if no block is ready or no writer is free.
  std::optional<Encode> next_encode();
  void encoded(const Encode& encode);
  void written(const Encode& encode);

 private:
  struct Assembly {
    memory::HostBuffer<>* buffer = nullptr;
    PixelView pixels;
    std::int64_t missing_px = 0;
  };

  /// Returns false if no buffer is free.
  bool begin_assembly(std::int64_t index);
  bool is_next_in_file(std::int64_t index) const { return index == open_.first_unwritten; }
  /// Whether the device has encoded the block, and the sink takes blocks in any order.
  bool can_adopt(const CompleteBlock& block) const {
    return block.is_encoded() && !store().layout.sequential;
  }

  OpenStore& open_;
  RunStats& stats_;
  ObjectPool<memory::HostBuffer<>> buffers_;
  ObjectPool<LeasedCodec<formats::BlockWriter>> writers_;
  std::map<std::int64_t, Assembly> assemblies_;
  std::map<std::int64_t, CompleteBlock> to_encode_;
  std::map<std::int64_t, Encode> to_write_;  ///< Encoded blocks that wait for their turn.
  std::deque<CompleteBlock> to_adopt_;
  int adopted_in_flight_ = 0;
  std::int64_t last_begun_ = -1;
};

}  // namespace millrace::exec
