#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "core/pixel_view.hpp"
#include "memory/governor.hpp"
#include "plan/schedule.hpp"
#include "run/open_store.hpp"
#include "run/pool.hpp"
#include "run/tally.hpp"

namespace millrace::run {

/// A block of a store that is read.
struct Block {
  std::int64_t index = 0;
  memory::HostBuffer<>* buffer = nullptr;
  PixelView pixels;
  bool is_decoded = false;
  bool is_passed = false;  ///< No later chunk of this band touches it.
  int users = 0;
};

/// The decoding of one block, which any thread may do.
struct Decode {
  plan::StoreId store = 0;
  Block* block = nullptr;
  Worker<formats::BlockReader>* reader = nullptr;
  double seconds = 0;
};

/// Keeps the decoded blocks of one store from the first chunk of a band that touches them to the
/// last. Chunks come in the order of the walk. For one thread at a time.
class Intake {
 public:
  Intake(plan::StoreId id, const plan::Store& store, OpenStore& open,
         const plan::IoAllocation& staffing, const memory::Grant& grant);

  /// Adds to `blocks` those that `pixels` touches. False if there is no room for all of them yet;
  /// call it again, with the same `blocks`, after a release.
  bool hold(const Rect& pixels, std::vector<Block*>& blocks);
  /// The walk leaves `pixels`, and `later` are what its next neighbours will read.
  void pass(const Rect& pixels, const std::vector<Rect>& later);
  void release(const std::vector<Block*>& blocks);

  /// Empty if no block waits, or no reader is free.
  std::optional<Decode> next_decode();
  void decoded(const Decode& decode, Tally& tally);

 private:
  void drop_if_unwanted(const Block& block);

  plan::StoreId id_;
  const plan::Store& store_;
  OpenStore& open_;
  Pool<memory::HostBuffer<>> buffers_;
  Pool<Worker<formats::BlockReader>> readers_;
  std::map<std::int64_t, Block> blocks_;
  std::deque<Block*> undecoded_;
};

}  // namespace millrace::run
