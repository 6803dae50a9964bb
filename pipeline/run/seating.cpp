#include "run/seating.hpp"

#include <algorithm>
#include <utility>

namespace millrace::run {

// One more than a device needs to upload, compute and download at once, to be gathered meanwhile.
Seating::Seating(const PassSetting& setting) : most_under_way_(setting.limits.buffers + 2) {
  for (Station& station : setting.stations) {
    const plan::Schedule& schedule = station.planned.schedule;
    for (int index = 0; index < schedule.host_slots; ++index) {
      slots_.push_back({&station, index, {setting.grant, schedule.buffers.table_bytes, "tables"}});
      desks_[&station].free.push_back(&slots_.back());
    }
  }
}

bool Seating::is_any_open() const {
  return std::ranges::any_of(desks_, [](const auto& entry) { return entry.second.is_open; });
}

Slot* Seating::offer(std::int64_t chunks_left) const {
  const auto wait_at = [](const Desk& desk) {
    return std::pair(desk.seconds_for(1), desk.under_way);
  };
  const Desk* best = nullptr;
  for (const auto& [station, desk] : desks_) {
    if (desk.is_open && !desk.free.empty() &&
        (desks_.size() == 1 || may_share(desk, chunks_left)) &&
        (best == nullptr || wait_at(desk) < wait_at(*best))) {
      best = &desk;
    }
  }
  return best == nullptr ? nullptr : best->free.front();
}

bool Seating::may_share(const Desk& desk, std::int64_t chunks_left) const {
  if (!desk.has_begun) {
    return true;
  }
  std::int64_t newcomers = 0;
  for (const auto& [station, other] : desks_) {
    newcomers += other.has_begun ? 0 : 1;
    if (other.chunk_s > 0 && other.seconds_for(chunks_left) < desk.seconds_for(1)) {
      return false;
    }
  }
  // The pass cannot end before every device has opened, so each may as well find a chunk.
  return chunks_left > newcomers && desk.under_way < (desk.chunk_s > 0 ? most_under_way_ : 1);
}

void Seating::take(const Slot& offered) {
  Desk& desk = desks_.at(offered.station);
  desk.free.pop_front();
  desk.has_begun = true;
  if (desk.under_way++ == 0) {
    desk.on_chunk = {};
  }
}

void Seating::computed(const Slot& slot) {
  Desk& desk = desks_.at(slot.station);
  --desk.under_way;
  desk.chunk_s = std::exchange(desk.on_chunk, {}).seconds();
}

}  // namespace millrace::run
