#include "exec/slots.hpp"

#include <algorithm>
#include <utility>

namespace millrace::exec {

SlotScheduler::SlotScheduler(std::span<DevicePass> devices, const memory::Grant& grant) {
  for (DevicePass& device : devices) {
    // A device uploads, computes and downloads at once, while one more chunk is being gathered.
    most_in_flight_ = std::max(most_in_flight_, device.limits.buffers + 2);
    const plan::Schedule& schedule = device.planned.schedule;
    for (int index = 0; index < schedule.host_slots; ++index) {
      slots_.push_back({&device, index, {grant, schedule.buffers.table_bytes, "tables"}});
      slots_.back().downloads.resize(device.planned.pass.writes.size());
      queues_[&device].free.push_back(&slots_.back());
    }
  }
}

bool SlotScheduler::is_any_open() const {
  return std::ranges::any_of(queues_, [](const auto& entry) { return entry.second.is_open; });
}

Slot* SlotScheduler::choose(std::int64_t chunks_left) const {
  const auto delay_at = [](const DeviceQueue& queue) {
    return std::pair(queue.seconds_for(1), queue.in_flight);
  };
  const DeviceQueue* best = nullptr;
  for (const auto& [device, queue] : queues_) {
    if (queue.is_open && !queue.free.empty() &&
        (queues_.size() == 1 || may_take_chunk(queue, chunks_left)) &&
        (best == nullptr || delay_at(queue) < delay_at(*best))) {
      best = &queue;
    }
  }
  return best == nullptr ? nullptr : best->free.front();
}

bool SlotScheduler::may_take_chunk(const DeviceQueue& queue, std::int64_t chunks_left) const {
  if (!queue.has_begun) {
    return true;
  }
  std::int64_t unused_devices = 0;
  for (const auto& [device, other] : queues_) {
    unused_devices += other.has_begun ? 0 : 1;
    if (other.chunk_s > 0 && other.seconds_for(chunks_left) < queue.seconds_for(1)) {
      return false;
    }
  }
  // The pass cannot end before every device has opened, so a chunk is kept back for each.
  return chunks_left > unused_devices &&
         queue.in_flight < (queue.chunk_s > 0 ? most_in_flight_ : 1);
}

void SlotScheduler::acquire(const Slot& chosen) {
  DeviceQueue& queue = queues_.at(chosen.device);
  queue.free.pop_front();
  queue.has_begun = true;
  if (queue.in_flight++ == 0) {
    queue.current_chunk = {};
  }
}

void SlotScheduler::computed(const Slot& slot) {
  DeviceQueue& queue = queues_.at(slot.device);
  --queue.in_flight;
  queue.chunk_s = std::exchange(queue.current_chunk, {}).seconds();
}

}  // namespace millrace::exec
