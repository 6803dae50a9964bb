#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "run/pass_setting.hpp"
#include "run/slot.hpp"

namespace millrace::run {

/// The slots of all of a pass's devices, and which of them the next chunk gets. For one thread at a
/// time.
///
/// A chunk goes where it should be done soonest, by each device's latest pace. A device gets none
/// if the fastest would finish all that are left before it finished that one.
class Seating {
 public:
  explicit Seating(const PassSetting& setting);

  std::int64_t slot_count() const { return std::ssize(slots_); }
  bool is_any_open() const;
  void open(const Station& station) { desks_.at(&station).is_open = true; }

  /// The slot for the next of `chunks_left`, or null if that should wait.
  Slot* offer(std::int64_t chunks_left) const;
  void take(const Slot& offered);
  void computed(const Slot& slot);
  void give_back(Slot& slot) { desks_.at(slot.station).free.push_back(&slot); }

 private:
  struct Desk {
    std::deque<Slot*> free;
    bool is_open = false;
    bool has_begun = false;
    int under_way = 0;   ///< Chunks that have a slot, and have yet to be computed.
    double chunk_s = 0;  ///< 0 until one has been.
    Stopwatch on_chunk;

    double seconds_for(std::int64_t more_chunks) const {
      return static_cast<double>(under_way + more_chunks) * chunk_s;
    }
  };

  bool may_share(const Desk& desk, std::int64_t chunks_left) const;

  int most_under_way_;
  std::deque<Slot> slots_;
  std::map<const Station*, Desk> desks_;
};

}  // namespace millrace::run
