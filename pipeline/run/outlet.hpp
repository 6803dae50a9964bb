#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "core/packed_tiles.hpp"
#include "core/pixel_view.hpp"
#include "memory/governor.hpp"
#include "plan/schedule.hpp"
#include "run/open_store.hpp"
#include "run/pool.hpp"
#include "run/tally.hpp"

namespace millrace::run {

struct Slot;

/// All the pixels of a block of a store that is written.
struct Piece {
  std::int64_t index = 0;
  PixelView pixels;
  Slot* lender = nullptr;  ///< The slot that they lie in, or null if they were put together.
  /// Set if the device has packed them. `pixels` then has their place and the packed buffer.
  std::optional<PackedTile> packed;

  bool is_deflated() const { return packed && !packed->for_host; }
};

/// A chunk's share of a block that several chunks fill.
struct Share {
  plan::StoreId store = 0;
  std::int64_t index = 0;
  PixelView from;
  PixelView to;
};

/// The encoding and writing of one block, which any thread may do.
struct Encode {
  plan::StoreId store = 0;
  Piece piece;
  Worker<formats::BlockWriter>* writer = nullptr;
  double seconds = 0;
  /// Where a sink encodes ahead, a block takes two tasks, so that none waits for its turn.
  enum class Phase { both, encoding, writing } part = Phase::both;
};

/// Cuts chunks into the blocks of one store, and leaves out those that an earlier attempt wrote.
/// For one thread at a time.
class Outlet {
 public:
  Outlet(plan::StoreId id, const plan::Store& store, OpenStore& open,
         const plan::IoAllocation& staffing, const memory::Grant& grant);

  bool is_written(const Rect& chunk) const;
  /// Makes room for the blocks that the chunk covers only in part. False if there is none yet.
  /// Chunks come in the order of the walk.
  bool reserve(const Rect& chunk);
  /// Takes a computed chunk. Its whole blocks are written from where they lie, and their number is
  /// returned. The rest is added to `shares`, for the caller to copy.
  std::int64_t accept(const Rect& chunk, std::byte* samples, Slot& lender,
                      std::vector<Share>& shares);
  /// The same for a chunk that the device has packed, all of whose blocks are whole.
  std::int64_t accept_packed(const Rect& chunk, std::byte* packed, Slot& lender);
  void copied(const Share& share);

  /// Empty if no block is ready, or no writer is free.
  std::optional<Encode> next_encode();
  void encoded(const Encode& encode);
  void written(const Encode& encode, Tally& tally);

 private:
  struct Assembly {
    memory::HostBuffer<>* buffer = nullptr;
    PixelView pixels;
    std::int64_t missing_px = 0;
  };

  /// False if no buffer is free.
  bool begin_assembly(std::int64_t index);
  bool has_turn(std::int64_t index) const { return index == 0 || open_.done[index - 1]; }

  plan::StoreId id_;
  const plan::Store& store_;
  OpenStore& open_;
  Pool<memory::HostBuffer<>> buffers_;
  Pool<Worker<formats::BlockWriter>> writers_;
  std::map<std::int64_t, Assembly> assemblies_;
  std::map<std::int64_t, Piece> ready_;
  std::deque<Piece> deflated_;  ///< These are ready too, and need only be written.
  int writing_deflated_ = 0;
  std::int64_t last_begun_ = -1;
  std::map<std::int64_t, Encode> encoded_;  ///< These wait for their turn to write.
};

}  // namespace millrace::run
