#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "exec/run_context.hpp"
#include "exec/slots.hpp"

namespace millrace::exec {

/// The task of opening a device's stream. No chunk goes to the device until it is done.
struct Open {
  DevicePass* device = nullptr;
};

/// The task of copying a chunk's decoded blocks and tables into its slot.
struct Gather {
  Slot* slot = nullptr;
};

/// The task of uploading a slot, running the kernels and downloading the results.
struct Compute {
  Slot* slot = nullptr;
};

/// The task of copying a slot's fragments to the blocks that are being assembled.
struct Scatter {
  Slot* slot = nullptr;
};

using Task = std::variant<Open, Decode, DecodeBatch, Gather, Compute, Scatter, Encode>;

/// A task that has finished, or the reason why one has failed. A pass starts with an empty outcome.
struct Outcome {
  std::optional<Task> task;
  std::exception_ptr failure;
  DevicePass* failed_device = nullptr;  ///< The device that the failed task ran on, if any.
};

/// Decides which tasks of a pass run when. It touches no pixel and no device, and is for one thread
/// at a time.
///
/// It issues a task only when everything that the task needs is at hand, so no task waits. Chunks
/// take blocks and slots in the order of the walk, so the oldest chunk in flight can always finish.
/// With no devices it decodes until its caches are full, which is how inputs are prefetched.
class Dispatcher {
 public:
  /// `region` holds every block that has yet to be written. `grant` is the host's memory.
  Dispatcher(const plan::PlannedPass& planned, const Rect& region, std::span<OpenStore> stores,
             std::span<DevicePass> devices, const memory::Grant& grant, RunContext& context);

  /// Records an outcome, and returns the tasks that can start now. After a failure or a
  /// cancellation there are none.
  std::vector<Task> dispatch(const Outcome& outcome);

  /// The stream of the one device of a pass that has a cache there.
  device::DeviceStream& decoding_stream() const { return *devices_.front().stream; }

  /// Any thread may read what a store says of its ring.
  std::span<const OpenStore> stores() const { return stores_; }

  /// The first failure, or null.
  const std::exception_ptr& failure() const { return failure_; }

  /// Call it when no task is in flight. It throws the first failure.
  void finish() const;

  /// Ends a prefetch in place of finish(), and leaves what was decoded in the stores.
  void keep_decoded();

 private:
  void complete(const Open& open);
  static void complete(const Decode& decode);
  void complete(const DecodeBatch& decode);
  void complete(const Gather& gather);
  void complete(const Compute& compute);
  void complete(const Scatter& scatter);
  void complete(const Encode& encode);
  /// Unpins a chunk's blocks in the caches on the device, or else in those on the host.
  void unpin(Chunk& chunk, bool on_device);
  void stop_reading(Slot& slot);

  /// These two move one chunk forward, and return false if it must wait.
  bool pin_next_chunk();
  bool gather_next_chunk();
  bool is_written(const plan::Regions& regions) const;
  /// Tells the caches what the next chunks of the walk will read.
  void announce_reads();
  void advance_caches(const Chunk& chunk);
  void issue_codec_tasks();
  void issue_batches(plan::StoreId id, TileCache& cache);

  const plan::PlannedPass& planned_;
  Rect region_;
  std::span<OpenStore> stores_;
  std::span<DevicePass> devices_;
  RunContext& context_;
  std::map<plan::StoreId, TileCache> caches_;
  std::map<plan::StoreId, TileAssembler> assemblers_;
  SlotScheduler slots_;
  std::int64_t most_waiting_ = 0;  ///< The limit of `waiting_` once a device is open.
  std::int64_t chunk_count_;
  std::int64_t next_ordinal_ = 0;
  std::int64_t announced_chunks_ = 0;
  std::int64_t chunks_ahead_ = 0;  ///< How far the announcements run ahead of the pins.
  std::optional<Chunk> pinning_;   ///< The chunk that has pinned only some of its blocks.
  std::deque<Chunk> waiting_;  ///< The chunks that have pinned all their blocks but lack a slot.
  std::vector<Task> tasks_;
  std::exception_ptr failure_;
};

}  // namespace millrace::exec
