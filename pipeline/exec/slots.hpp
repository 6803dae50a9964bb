#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "core/stopwatch.hpp"
#include "exec/devices.hpp"
#include "exec/tile_assembler.hpp"
#include "exec/tile_cache.hpp"
#include "plan/bounds.hpp"

namespace millrace::exec {

struct Chunk {
  std::int64_t ordinal = 0;  ///< The chunk's position in the walk.
  plan::Visit visit;
  plan::Regions regions;
  /// The blocks that the chunk reads. They stay pinned until it is gathered from their cache.
  std::map<plan::StoreId, std::vector<CachedBlock*>> blocks;
};

/// The host's buffers for one chunk, from when it is gathered until its pixels are written or
/// copied out.
struct Slot {
  DevicePass* device = nullptr;
  int index = 0;                     ///< The slot's number in the device's stream.
  memory::HostBuffer<double> table;  ///< Room in which to compute a table before it is uploaded.
  Chunk chunk;
  std::vector<std::byte*> downloads;  ///< The chunk's results, one for each write of the pass.
  std::vector<Fragment> fragments;
  std::int64_t readers = 0;  ///< The tasks that have yet to read the downloads.
};

/// Owns the slots of all of a pass's devices, and chooses the device for each chunk. It is for one
/// thread at a time.
///
/// A chunk goes to the device that should finish it soonest, judged by each device's latest chunk.
/// A device gets no chunk if another would finish all remaining chunks before it finished that one.
class SlotScheduler {
 public:
  SlotScheduler(std::span<DevicePass> devices, const memory::Grant& grant);

  std::int64_t slot_count() const { return std::ssize(slots_); }
  bool is_any_open() const;
  void mark_open(const DevicePass& device) { queues_.at(&device).is_open = true; }

  /// Returns the slot for the next of `chunks_left`, or null if that chunk should wait.
  Slot* choose(std::int64_t chunks_left) const;
  void acquire(const Slot& chosen);
  void computed(const Slot& slot);
  void release(Slot& slot) { queues_.at(slot.device).free.push_back(&slot); }

 private:
  struct DeviceQueue {
    std::deque<Slot*> free;
    bool is_open = false;
    bool has_begun = false;
    int in_flight = 0;   ///< Chunks that have a slot and have yet to be computed.
    double chunk_s = 0;  ///< The time of the latest chunk, or 0 before the first.
    Stopwatch current_chunk;

    double seconds_for(std::int64_t more_chunks) const {
      return static_cast<double>(in_flight + more_chunks) * chunk_s;
    }
  };

  /// Whether one of several devices should take a further chunk.
  bool may_take_chunk(const DeviceQueue& queue, std::int64_t chunks_left) const;

  int most_in_flight_ = 0;
  std::deque<Slot> slots_;
  std::map<const DevicePass*, DeviceQueue> queues_;
};

}  // namespace millrace::exec
